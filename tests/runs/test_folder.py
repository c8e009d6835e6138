import json
from pathlib import Path

import pytest

from bench import InputError
from bench.runs import folder as run_folder
from bench.runs.folder import earlier_runs, read_manifest, staged, write_manifest

HEADER = "dataset,rank,model,mae\n"


def publish(folder, score, extra=()):
    with staged(folder) as stage:
        for name in ("leaderboard.csv", "scores.csv", *extra):
            (stage / name).write_text(f"{HEADER}{score}")
        write_manifest(stage, {"score": score}, report=False)


def test_other_results_move_to_the_history_and_equal_ones_do_not(tmp_path):
    for score in (1, 1, 2, 2, 3):
        publish(tmp_path / "run", score)
    assert read_manifest(tmp_path / "run")["score"] == 3
    assert [read_manifest(old)["score"] for old in earlier_runs(tmp_path / "run")] == [2, 1]


def test_a_file_that_the_new_run_lacks_does_not_linger(tmp_path):
    publish(tmp_path, 1, extra=["overall.csv"])
    publish(tmp_path, 2)
    assert not (tmp_path / "overall.csv").exists()
    assert (earlier_runs(tmp_path)[0] / "overall.csv").exists()


def test_a_run_that_fails_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), staged(tmp_path / "run") as stage:
        (stage / "leaderboard.csv").write_text(HEADER)
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


def test_a_death_halfway_through_publishing_still_opens_as_one_whole_run(tmp_path, monkeypatch):
    publish(tmp_path, 1)
    replace = Path.replace

    def die_at_scores(source, target):
        if source.name == "scores.csv":
            raise KeyboardInterrupt
        replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", die_at_scores)
        publish(tmp_path, 2)
    assert read_manifest(tmp_path)["score"] == 2
    assert (tmp_path / "scores.csv").read_text() == f"{HEADER}2"
    assert (earlier_runs(tmp_path)[0] / "scores.csv").read_text() == f"{HEADER}1"


def test_what_a_killed_run_left_is_swept_but_a_live_run_is_not(tmp_path):
    (tmp_path / ".forebench-partial-dead/run").mkdir(parents=True)
    with staged(tmp_path / "live") as stage:
        publish(tmp_path / "other", 1)
        write_manifest(stage, {}, report=False)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["live", "other"]


def test_the_users_files_stay(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    publish(tmp_path, 1)
    publish(tmp_path, 2)
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["scores.csv", "report.html", "run.json", "leaderboard.csv"])
def test_a_users_file_with_one_of_our_names_stops_the_run_at_the_start(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="not written by Forebench"), staged(tmp_path):
        pytest.fail("the run began")
    assert (tmp_path / name).read_text() == "mine"


def test_a_leaderboard_from_git_moves_to_the_history(tmp_path):
    (tmp_path / "leaderboard.csv").write_text(f"{HEADER}old")
    publish(tmp_path, 1)
    assert (earlier_runs(tmp_path)[0] / "leaderboard.csv").read_text() == f"{HEADER}old"


def test_a_folder_that_cannot_be_made_stops_the_run_at_the_start(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot write"), staged(tmp_path / "file/run"):
        pytest.fail("the run began")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_gives_a_message_and_keeps_the_earlier_run(tmp_path):
    publish(tmp_path, 1)
    with pytest.raises(InputError, match="No space left"), staged(tmp_path) as stage:
        (stage / "scores.csv").symlink_to("/dev/full")
        (stage / "scores.csv").write_text(HEADER)
    assert read_manifest(tmp_path)["score"] == 1


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format": run_folder.FORMAT + 1, "files": []}))
    with pytest.raises(InputError, match="Upgrade"):
        read_manifest(tmp_path)
