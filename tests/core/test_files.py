"""The moments that no command can be made to hit: a death, a full disk or a lock in mid-write."""

from pathlib import Path

import pytest

from bench import InputError
from bench.core.files import OutputFolder, output_file
from bench.core.text import legal_name

NAMES = ("extra.csv", "scores.csv", "record.json")


def folder_at(path):
    return OutputFolder(path, NAMES, own_files=lambda _: NAMES, repeats=lambda *_: False)


def publish(path, text, names=NAMES[1:]):
    with folder_at(path).staged(force=False) as stage:
        for name in names:
            (stage / name).write_text(text)


def texts(path):
    return {name: (path / name).read_text() for name in NAMES if (path / name).exists()}


def fail_to_replace(patch, name, error, times=1_000):
    """Make a rename onto the file called `name` fail, as Windows does for an open file."""
    replace, errors = Path.replace, [error] * times

    def failing(source, target):
        if target.name == name and errors and (source != target or error is PermissionError):
            raise errors.pop()
        return replace(source, target)

    patch.setattr(Path, "replace", failing)


def test_a_file_that_the_new_results_lack_goes_to_the_history_with_the_rest(tmp_path):
    publish(tmp_path, "old", NAMES)
    publish(tmp_path, "new")
    assert texts(tmp_path) == dict.fromkeys(NAMES[1:], "new")
    (earlier,) = (tmp_path / "history").iterdir()
    assert texts(earlier) == dict.fromkeys(NAMES, "old")


def test_an_interruption_says_truly_which_results_the_folder_holds(tmp_path, monkeypatch):
    with pytest.raises(KeyboardInterrupt) as early, folder_at(tmp_path / "run").staged(False):
        raise KeyboardInterrupt
    assert early.value.__notes__ == ["Earlier results are unchanged."]
    assert list(tmp_path.iterdir()) == []

    publish(tmp_path, "old")
    fail_to_replace(monkeypatch, "record.json", KeyboardInterrupt, times=1)
    with pytest.raises(KeyboardInterrupt) as late:
        publish(tmp_path, "new")
    assert late.value.__notes__[0].startswith("The new results were already complete")
    assert set(texts(tmp_path).values()) == {"new"}


def test_a_death_halfway_through_publishing_is_finished_by_the_next_reader(tmp_path, monkeypatch):
    publish(tmp_path, "old", NAMES)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        fail_to_replace(patch, "record.json", SystemExit)
        publish(tmp_path, "new")
    folder_at(tmp_path).finish_publishing()
    assert texts(tmp_path) == dict.fromkeys(NAMES[1:], "new")


def test_an_open_file_stops_the_work_before_it_starts(tmp_path, monkeypatch):
    publish(tmp_path, "old")
    fail_to_replace(monkeypatch, "scores.csv", PermissionError)
    refusal = pytest.raises(InputError, match="scores.csv is open in another program")
    with refusal, folder_at(tmp_path).staged(force=True):
        pytest.fail("the work began")


def test_a_file_opened_meanwhile_costs_neither_the_old_results_nor_the_new(tmp_path, monkeypatch):
    publish(tmp_path, "old")
    with (
        monkeypatch.context() as patch,
        pytest.raises(InputError, match="record.json is open.*new results are complete"),
        folder_at(tmp_path).staged(force=False) as stage,
    ):
        for name in NAMES[1:]:
            (stage / name).write_text("new")
        fail_to_replace(patch, "record.json", PermissionError)
    assert set(texts(tmp_path).values()) == {"old"}
    folder_at(tmp_path).finish_publishing()
    assert set(texts(tmp_path).values()) == {"new"}


def test_what_a_killed_process_left_is_removed_but_a_live_ones_is_not(tmp_path):
    (tmp_path / ".forebench-partial-dead/new").mkdir(parents=True)
    with folder_at(tmp_path / "live").staged(force=False):
        publish(tmp_path / "other", "text")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["live", "other"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_gives_a_message_and_keeps_what_was_there(tmp_path):
    publish(tmp_path, "old")
    with pytest.raises(InputError, match="No space left"), folder_at(tmp_path).staged(False):
        Path("/dev/full").write_text("new")
    with pytest.raises(InputError, match="No space left"):  # noqa: SIM117
        with output_file(tmp_path / "scores.csv", force=True) as temporary:
            temporary.write_text("half")
            Path("/dev/full").write_text("the rest")
    assert set(texts(tmp_path).values()) == {"old"}
    assert not list(tmp_path.glob(".forebench*"))


@pytest.mark.parametrize(
    ("name", "legal"),
    [("Q1: sales?", "Q1_ sales_"), ("nul.png", "_nul.png"), ("etc.", "etc_"), ("cons", "cons")],
)
def test_a_name_is_changed_only_where_windows_forbids_it(name, legal):
    assert (legal_name(name, windows=True), legal_name(name, windows=False)) == (legal, name)
