from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sktime.split import ExpandingWindowSplitter, SlidingWindowSplitter
from utilsforecast.processing import backtest_splits

import bench
from bench.core.calendar import Calendar
from bench.core.errors import InputError, Location
from bench.core.specs import DatasetSpec, SplitSpec
from bench.data.load import load_dataset
from bench.data.splits import make_folds

AIR = load_dataset(DatasetSpec("air_passengers"))
MONTHLY = {"calendar": Calendar("month"), "seasons": (12,)}


@pytest.fixture
def panel(panel):
    """Series of the given lengths. With a calendar, they have dates and end together."""

    def make(*lengths, **fields):
        dataset = panel(*lengths, **fields)
        if not dataset.calendar.dated:
            return dataset
        steps = dataset.times - np.repeat(lengths, lengths)
        end = np.array(["2024-01-01"], "datetime64[us]")
        return replace(dataset, times=dataset.calendar.advance(end, steps))

    return make


def windows(folds):
    spans = zip(folds.start, folds.end, folds.test_rows.tolist(), strict=True)
    return [(list(range(start, end)), test) for start, end, test in spans]


@pytest.mark.parametrize("sliding", [False, True])
@pytest.mark.parametrize(("horizon", "step", "gap"), [(12, 12, 0), (6, 1, 0), (5, 7, 3)])
def test_all_origins_are_those_of_sktime(sliding, horizon, step, gap):
    # sktime counts from the start and we from the end, so the series ends on a fold.
    dataset = replace(AIR, offsets=np.array([0, 30 + 8 * step + gap + horizon]))
    window = 30 if sliding else "expanding"
    folds = make_folds(dataset, SplitSpec(horizon, "all", step, window, gap, min_train=30))
    splitter = SlidingWindowSplitter if sliding else ExpandingWindowSplitter
    theirs = splitter(list(range(gap + 1, gap + horizon + 1)), 30, step)
    expected = theirs.split(pd.RangeIndex(dataset.lengths[0]))
    assert windows(folds) == [(train.tolist(), test.tolist()) for train, test in expected]


@pytest.mark.parametrize("window", [None, 20])
def test_on_ragged_series_the_folds_are_those_of_utilsforecast(panel, window):
    dataset = panel(40, 33, 57)
    ids = np.repeat(dataset.ids, dataset.lengths)
    frame = pd.DataFrame({"id": ids, "ds": dataset.times, "row": range(len(ids))})
    theirs = backtest_splits(frame, 4, 5, "id", "ds", 1, step_size=3, input_size=window)
    expected = [
        (train.row[train.id == name].tolist(), test.row[test.id == name].tolist())
        for _, train, test in theirs
        for name in dataset.ids
    ]
    folds = make_folds(dataset, SplitSpec(5, 4, 3, window or "expanding"))
    assert sorted(windows(folds)) == sorted(expected)


@pytest.mark.parametrize(
    ("calendar", "series", "horizon", "origins"),
    [
        (Calendar("month", 12), 10, 6, 13),
        (Calendar("month", 3), 100, 8, 6),
        (Calendar("month"), 9, 12, 24),
        (Calendar("month"), 1000, 12, 4),
        (Calendar("week"), 1000, 13, 5),
        (Calendar("day"), 10, 14, 13),
        (Calendar("business_day"), 10, 10, 13),
        (Calendar("hour"), 10, 48, 13),
        (Calendar(), 1, 12, 25),
    ],
)
def test_defaults_follow_the_frequency(panel, calendar, series, horizon, origins):
    folds = make_folds(
        panel(*[600] * series, calendar=calendar, seasons=(calendar.season,)), SplitSpec()
    )
    assert (folds.horizon, len(folds), folds.notes) == (horizon, series * origins, ())
    points_of_season = np.unique(folds.end[:origins] % calendar.season)
    assert len(points_of_season) >= min(origins - 1, calendar.season)


def test_a_stated_step_alone_counts_back_from_the_end(panel):
    folds = make_folds(panel(144, **MONTHLY), SplitSpec(step=12))
    assert folds.end.tolist() == list(range(48, 144, 12))


@pytest.mark.parametrize(
    ("months", "min_train", "alone", "in_a_panel"),
    [
        (18, 12, 3, 3),
        (25, 16, 3, 6),
        (30, 24, 3, 3),
        (36, 24, 3, 6),
        (47, 24, 6, 12),
        (60, 24, 12, 12),
    ],
)
def test_short_series_get_several_origins_of_several_points(
    panel, months, min_train, alone, in_a_panel
):
    for series, horizon in ((1, alone), (10, in_a_panel)):
        folds = make_folds(panel(*[months] * series, **MONTHLY), SplitSpec())
        assert folds.horizon == horizon and len(folds.cutoffs) >= 4
        assert folds.description.endswith(f"min_train {min_train}")


@pytest.mark.parametrize("split", [SplitSpec(), SplitSpec(origins=3)])
def test_no_default_horizon_is_one_point_where_two_would_fit(panel, split):
    assert min(make_folds(panel(n, **MONTHLY), split).horizon for n in range(5, 40)) == 2


@pytest.mark.parametrize("series", [1, 10, 100])
@pytest.mark.parametrize(("unit", "first"), [("month", 57), ("week", 140), ("day", 340)])
def test_one_more_period_keeps_most_folds(panel, series, unit, first):
    calendar = Calendar(unit)
    kind = {"calendar": calendar, "seasons": (calendar.season,)}
    before = None
    for length in range(first, first + 50):
        folds = make_folds(panel(*[length] * series, **kind), SplitSpec())
        ends = set(folds.end[folds.series == 0].tolist())
        assert max(ends) + folds.horizon == length
        assert before is None or len(ends & before) > len(ends) / 2
        before = ends


@pytest.mark.parametrize("series", [10, 100, 1000])
def test_a_panel_scores_enough_for_a_lasting_verdict_without_short_windows(panel, series):
    for months in range(60, 130, 7):
        folds = make_folds(panel(*[months] * series, **MONTHLY), SplitSpec())
        trained = folds.end[folds.series == 0]
        assert trained.min() >= trained.max() * 2 / 3
        assert months < 84 or months - trained.min() >= 2.5 * 12


def test_the_default_origins_of_hourly_data_span_the_last_year(panel):
    folds = make_folds(panel(3 * 8760, calendar=Calendar("hour"), seasons=(24,)), SplitSpec())
    cutoffs = pd.DatetimeIndex(folds.cutoffs)
    assert (cutoffs.month.nunique(), cutoffs.weekday.nunique(), cutoffs.hour.nunique()) == (
        12,
        7,
        24,
    )


@pytest.mark.parametrize(("length", "waits"), [(840, True), (500, False)])
def test_the_default_origins_wait_for_two_weeks_of_hours_if_there_is_room(panel, length, waits):
    folds = make_folds(panel(length, calendar=Calendar("hour"), seasons=(24, 168)), SplitSpec())
    assert len(folds) == 25 and ((folds.end - folds.start).min() >= 2 * 168) == waits


def test_with_stated_origins_the_horizon_shrinks_first_and_the_run_says_so(panel):
    folds = make_folds(panel(*[30] * 500, **MONTHLY), SplitSpec(origins=1))
    assert (folds.horizon, set(folds.end - folds.start)) == (6, {24})
    assert "horizon from 12 to 6" in folds.notes[0]
    assert "2023-02-01 to 2023-07-01" in folds.unscored


def test_with_stated_origins_and_under_two_seasons_min_train_shrinks_too(panel):
    folds = make_folds(panel(18, **MONTHLY), SplitSpec(origins=3))
    assert (folds.horizon, folds.end.tolist()) == (2, [12, 14, 16])
    assert "min_train from 24 to 12" in folds.notes[0]


def test_a_stated_horizon_never_shrinks(panel):
    folds = make_folds(panel(30, **MONTHLY), SplitSpec(horizon=12))
    assert (folds.horizon, folds.end.tolist()) == (12, [18])


def test_a_sliding_window_that_is_not_yet_full_is_counted_and_min_train_removes_it(panel):
    dataset, split = panel(72, **MONTHLY), SplitSpec(origins="all", window=48)
    folds = make_folds(dataset, split)
    assert (folds.end - folds.start).tolist() == [24, 36, 48, 48]
    assert "2 of 4 folds. `min_train: 48`" in folds.notes[0]
    full = make_folds(dataset, replace(split, min_train=48))
    assert (full.start.tolist(), full.notes) == ([0, 12], ())


def test_a_series_with_no_fold_is_named_and_counted(panel):
    folds = make_folds(panel(60, 5, 40, **MONTHLY), SplitSpec(origins=3))
    assert folds.series.tolist() == [0, 0, 0, 2]
    assert "1 series left out" in folds.notes[0] and "'s1'" in folds.notes[0]
    assert "1 series has room for fewer than the 3 origins" in folds.notes[1]


def test_a_fold_with_nothing_to_train_on_or_to_score_is_left_out(panel):
    dataset = panel(20)
    dataset.values[8:12] = np.nan
    folds = make_folds(dataset, SplitSpec(4, "all", window=4))
    assert folds.end.tolist() == [4, 16]
    assert "2 folds left out" in folds.notes[0]


@pytest.mark.parametrize(
    "cutoff", ["1957-12", "1957", "1957 Q4", "1957-12-31", "1957-12-31 00:00:00"]
)
def test_a_cutoff_is_the_last_training_time_however_months_are_dated(cutoff):
    ends = pd.date_range("1949", periods=144, freq="ME").to_numpy("datetime64[us]")
    for dataset in (AIR, replace(AIR, times=ends)):
        assert make_folds(dataset, SplitSpec(cutoffs=("1958", cutoff))).end.tolist() == [108, 120]


def test_a_cutoff_is_in_the_time_zone_of_the_data():
    hours = pd.date_range("2024-01-01", periods=200, freq="h", tz="Asia/Tokyo")
    dataset = load_dataset(DatasetSpec("x", frame=pd.Series(1.0, hours)))
    split = SplitSpec(cutoffs=("2024-01-03", "2024-01-04 05:00", "2024-01-05T00:00Z"))
    assert make_folds(dataset, split).end.tolist() == [72, 78, 106]


@pytest.mark.parametrize(
    ("split", "line", "words"),
    [
        (SplitSpec(horizon=200), 2, "`horizon` to 141 or less"),
        (SplitSpec(horizon=10**30), 2, "`horizon` to 141 or less"),
        (SplitSpec(min_train=144), 3, "`min_train` to 143 or less"),
        (SplitSpec(window=12, min_train=24), 4, "Lengthen `window`"),
        (SplitSpec(cutoffs=("1970-01",)), 5, "earlier cutoff"),
        (SplitSpec(horizon=12, cutoffs=("1960-06",)), 5, "leaves 6 values to score"),
        (SplitSpec(cutoffs=("1940",)), 5, "later cutoff"),
        (SplitSpec(cutoffs=("01/02/1955",)), 5, "Write it like 1955-01-01"),
    ],
)
def test_an_impossible_split_is_refused_at_its_line_with_a_way_out(split, line, words):
    lines = {(key,): n for n, key in enumerate(["horizon", "min_train", "window", "cutoffs"], 2)}
    with pytest.raises(InputError, match=f"c.yaml, line {line}: .*{words}"):
        make_folds(AIR, replace(split, where=Location("c.yaml", lines)))


def months(spans):
    """A long frame of monthly series, each from its first month to its last."""
    return pd.concat(
        pd.DataFrame({"unique_id": name, "ds": pd.date_range(*span, freq="MS")})
        for name, span in spans.items()
    ).assign(y=lambda frame: np.arange(len(frame)) % 7 + 1.0)


def cutoffs_of(frame, **split):
    """Each series' cutoffs as text, and the run's notes, from a real run."""
    config = {"datasets": [{"frame": frame}], "models": ["naive"], "split": split}
    run = bench.run(config, jobs=1, cache=False, report=False, quiet=True)
    cutoffs = run.fits.groupby("unique_id")["cutoff"].agg(lambda c: [str(t)[:7] for t in c])
    return cutoffs.to_dict(), " ".join(run.manifest["datasets"][0]["notes"])


RAGGED = {
    **dict.fromkeys(["a", "b", "c"], ("2018-01", "2023-12")),
    "new": ("2021-06", "2023-12"),
    "ended": ("2018-01", "2023-10"),
    "gone": ("2018-01", "2021-12"),
    "stray": ("2018-01", "2026-05"),
}


def test_a_dated_panel_shares_its_cutoffs_and_names_the_series_that_end_elsewhere(here):
    cutoffs, notes = cutoffs_of(months(RAGGED), horizon=6, origins=3)
    shared = ["2022-06", "2022-12", "2023-06"]
    assert cutoffs == dict.fromkeys(["a", "b", "c", "stray"], shared) | {
        "new": shared[2:],
        "ended": shared[:2],
    }
    assert all(words in notes for words in ("2023-12-01", "'ended'", "'gone'", "'stray'"))


def test_all_origins_bring_in_a_series_that_ended_long_ago(here):
    cutoffs, _ = cutoffs_of(months(RAGGED), horizon=6, origins="all")
    assert cutoffs["gone"] == ["2019-12", "2020-06", "2020-12", "2021-06"]


def test_align_end_counts_back_from_the_end_of_each_series(here):
    cutoffs, _ = cutoffs_of(months(RAGGED), horizon=6, origins=1, align="end")
    assert [cutoffs[name] for name in ("a", "ended", "gone", "stray")] == [
        ["2023-06"], ["2023-04"], ["2021-06"], ["2025-11"],
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("ends", "cutoff"),
    [
        (["2021-12"] * 7 + ["2023-12"] * 3, "2023-06-01"),  # most were discontinued long ago
        (["2023-11"] * 7 + ["2023-12"] * 3, "2023-05-01"),  # most have not reported December
        (["2023-11"] * 3 + ["2023-12"] * 7, "2023-06-01"),
        (["2023-12"] * 28 + ["2031-01"] * 2, "2023-06-01"),
    ],
)
def test_the_last_fold_ends_where_most_running_series_do(ends, cutoff):
    frame = months({f"s{n}": ("2018-01", end) for n, end in enumerate(ends)})
    folds = make_folds(load_dataset(DatasetSpec("x", frame=frame)), SplitSpec(6, 1))
    assert folds.cutoffs.astype("datetime64[D]").astype(str).tolist() == [cutoff]


@pytest.mark.parametrize("seed", range(30))
def test_a_shared_cutoff_divides_every_series_of_its_origin(panel, seed):
    """Weeks start and end anywhere, and are dated by any weekday."""
    rng = np.random.default_rng(seed)
    dataset = panel(60, *rng.integers(1, 70, 6))
    days = np.repeat(rng.integers(0, 200, 7), dataset.lengths) + 7 * dataset.times
    times = days.astype("datetime64[D]").astype("datetime64[us]")
    dataset = replace(dataset, times=times, calendar=Calendar("week"))
    split = SplitSpec(4, [3, "all"][seed % 2], step=seed % 5 + 1, gap=seed % 3)
    if seed % 4 == 3:
        split = SplitSpec(4, cutoffs=("1970-11-11", "1970-10"))
    folds = make_folds(dataset, split)
    cutoffs = folds.cutoffs[folds.origin]
    assert ((dataset.times[folds.end - 1] <= cutoffs) & (cutoffs < dataset.times[folds.end])).all()
    assert (folds.test_rows[:, -1] < dataset.offsets[folds.series + 1]).all()
    assert set(folds.origin) == set(range(len(folds.cutoffs)))
    assert (np.diff(folds.cutoffs) > np.timedelta64(0)).all()


def test_undated_series_and_published_splits_have_no_shared_clock(panel):
    assert make_folds(panel(40, 40), SplitSpec()).cutoffs is None
    assert make_folds(panel(40, 30), SplitSpec(12, 1, align="calendar")).cutoffs.tolist() == [18]
    published = replace(load_dataset(DatasetSpec("x", frame=months(RAGGED))), horizon=6)
    folds = make_folds(published, SplitSpec(origins=1))
    assert folds.cutoffs is None
    assert (folds.end + 6).tolist() == published.offsets[1:].tolist()


def quick_run(frame, **keys):
    return bench.run(frame, jobs=1, report=False, quiet=True, **keys)


def test_a_january_peak_weighs_alike_on_every_step(here):
    frame = months({f"s{n}": ("2020-01", "2024-12") for n in range(12)})
    frame["y"] = np.where(frame["ds"].dt.month == 1, 500.0, 100.0)
    by_step = quick_run(frame, models=["mean"], metrics=["mae"]).by_step["mae"]
    # With every origin in December, step 1 would have 11 times the error of the others.
    assert by_step.max() < 1.1 * by_step.min()


def test_four_years_less_a_month_get_a_verdict_and_the_next_month_reuses_them(here, make_panel):
    frame = make_panel(["a"], 48)
    frame["y"] += 5 * np.arange(48)
    first = quick_run(frame[:-1], models=["seasonal_naive", "drift"])
    assert first.leaderboard.set_index("model")["tied_with_best"].to_dict() == {
        "drift": True,
        "seasonal_naive": False,
    }
    second = quick_run(frame, models=["seasonal_naive", "drift"])
    assert (~second.fits["cached"]).groupby(second.fits["model"]).sum().tolist() == [1, 1]
    assert set(bench.compare(second).table["basis"]) >= {"shared folds"}


def test_what_was_never_scored_stands_beside_the_verdict(forebench):
    weeks = pd.date_range("2010-02-05", "2012-10-26", freq="7D")
    run = quick_run(pd.DataFrame({"ds": weeks, "y": np.arange(143.0)}), models=["naive", "drift"])
    shown = " ".join(forebench("show", run.folder).stdout.split())
    assert "Never scored, in that year or any other: 2011-11-04 to 2012-01-27." in shown
