from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from bench import InputError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
ODD_NAMES = ["$a_b$", "<b>東京</b>"]


@pytest.fixture(scope="module")
def run(make_run, make_panel):
    first = pd.concat([make_panel(["north", "both", *ODD_NAMES]), make_panel(["new"], length=3)])
    frames = {"first": first, "second": make_panel(["both"], seed=1)}
    return make_run(frames, ["naive", {"name": "_x", "model": "drift"}], report=False, levels=[80])


def texts(run, series, folder, dataset=None):
    run.plot(series, folder / "plot.svg", dataset)
    return [text.text for text in ElementTree.parse(folder / "plot.svg").iterfind(".//{*}text")]


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("new/a.PDF", b"%PDF")])
def test_the_suffix_chooses_the_format(run, tmp_path, name, start):
    run.plot(ODD_NAMES[1], tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize("series", ODD_NAMES)
def test_names_stay_text_and_each_panel_has_the_series_own_score(run, tmp_path, series):
    found = texts(run, series, tmp_path)
    score = run.scores.query("series == @series and model == '_x'")["mase"].item()
    assert f"{series} · first" in found and f"_x: mase {score:#.4g}" in found


def test_with_no_file_the_figure_is_returned_and_holds_the_stored_forecasts(run, here):
    figure = run.plot("north")
    (panel,) = [axes for axes in figure.axes if axes.get_title("left").startswith("_x")]
    times, values = panel.lines[-1].get_data()
    stored = run.forecasts.query("unique_id == 'north' and model == '_x'")
    days = (stored["ds"] - pd.Timestamp("1970-01-01")).dt.days
    drawn = set(zip(times[~np.isnan(values)], values[~np.isnan(values)], strict=True))
    assert len(drawn) >= 12 and drawn <= set(zip(days, stored["forecast"], strict=True))
    assert list(here.iterdir()) == []


def test_the_users_settings_neither_apply_nor_change(run):
    plain = run.plot(ODD_NAMES[0])._repr_png_()
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        before = matplotlib.rcParams.copy()
        assert run.plot(ODD_NAMES[0])._repr_png_() == plain
        assert dict.items(matplotlib.rcParams) == dict.items(before)


def test_long_tick_labels_stay_inside_the_figure(make_run, make_panel, tmp_path):
    frame = make_panel("a")
    make_run({"d": frame.assign(y=frame["y"] + 1e9)}, report=False).plot("a", tmp_path / "a.png")
    assert (imread(tmp_path / "a.png")[:, :4] == 1).all()


def test_where_the_first_metric_is_undefined_panels_give_the_one_that_ranks(make_run, tmp_path):
    run = make_run({"flat": pd.DataFrame({"unique_id": "a", "y": [5.0] * 40})}, ["naive"])
    assert "naive: mae 0" in texts(run, "a", tmp_path)


def test_a_series_too_short_for_a_fold_is_drawn_alone(run, tmp_path):
    assert "No model has a forecast of this series." in texts(run, "new", tmp_path)


def test_an_id_in_two_datasets_needs_the_dataset(run, tmp_path):
    with pytest.raises(InputError, match="--dataset with one of: first, second"):
        texts(run, "both", tmp_path)
    assert "both · second" in texts(run, "both", tmp_path, "second")


@pytest.mark.parametrize(
    ("series", "name", "dataset", "message"),
    [
        ("nort", "a.png", None, "no series 'nort'. Did you mean 'north'"),
        ("north", "a.png", "second", "dataset 'second' .* has no series 'north'"),
        ("north", "a.png", "frist", "Did you mean 'first'"),
        ("north", "a.jpg", None, "Try 'a.png'"),
        ("north", "file/a.png", None, "cannot write there"),
    ],
)
def test_a_bad_request_is_refused_with_the_fix(run, tmp_path, series, name, dataset, message):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=message):
        run.plot(series, tmp_path / name, dataset)
