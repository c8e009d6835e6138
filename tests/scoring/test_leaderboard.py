import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bench.core.forecasts import Status
from bench.scoring.leaderboard import score_run
from bench.scoring.ranks import friedman_p, summarise_ranks

COUNTS = ["rank", "skill", "tied_with_best", "folds", "failed"]


@pytest.fixture
def ten_folds(make):
    """Model a misses fold i by i + 1, b by twice that, and c by three times."""

    def build(reasons=None, **failures):
        misses = np.arange(1.0, 11)[:, None]
        forecasts = {"a": misses, "b": 2 * misses, "c": 3 * misses}
        status = {name: (codes + [0] * 10)[:10] for name, codes in failures.items()}
        return make.backtest([np.zeros(12)], forecasts, status=status, reasons=reasons)

    return build


def test_failed_folds_are_scored_with_the_fallback_for_that_model_alone(make, ten_folds):
    scored = make.score(ten_folds(b=[1], c=[0, 2, 4]))  # The fallback is exact on zeros.
    assert scored.board[["mae", "folds", "failed"]].to_numpy().tolist() == [
        [5.5, 10, 0],
        [10.8, 10, 1],
        [15, 10, 2],
    ]
    assert scored.board["note"]["a"] == "" and "failed 2 of 10 folds" in scored.board["note"]["c"]
    assert "3 fits of b and c failed, at cutoffs from 1 to 3." in scored.notes


def test_model_that_fails_over_a_fifth_of_the_folds_is_set_aside(make, ten_folds):
    scored = make.score(ten_folds({"a": "too short\nTraceback"}, a=[1, 1, 1], c=[0, 0, 0, 1, 1]))
    board = scored.board
    assert list(board.index) == ["b", "c", "a"] and list(board["folds"][:2]) == [10, 10]
    assert board.loc["a", ["mae", *COUNTS]].isna().all()
    assert board["note"]["a"] == "set aside: failed 3 of 10 folds: too short"
    assert list(map(str, board[COUNTS].dtypes)) == ["Int64", "float64", "boolean", "Int64", "Int64"]
    assert board["skill"].isna().all() and "the baseline, a, is not ranked" in scored.notes
    assert set(scored.tables["scores"]["model"]) == {"b", "c"}


def test_abandoned_model_leaves_one_leaderboard_however_far_it_got(make, ten_folds):
    hung, left = [Status.TIMEOUT] * 3, [Status.ABANDONED] * 7
    boards = [make.score(ten_folds(c=c)).board for c in (hung + left, hung + [0] * 4 + left, hung)]
    assert boards[0].equals(boards[1]) and boards[0].equals(boards[2])
    assert boards[0]["note"]["c"].startswith("abandoned") and boards[0]["rank"].count() == 2


def test_seasonal_model_without_a_season_is_not_applicable(make, ten_folds):
    board = make.score(ten_folds(a=[Status.NOT_APPLICABLE] * 10), baseline="c").board
    assert board["note"]["a"].startswith("not applicable")
    assert board["skill"]["b"] == pytest.approx(1 / 3) and board["folds"]["b"] == 10


def test_when_every_fit_fails_nothing_is_ranked(make, ten_folds):
    scored = make.score(ten_folds(a=[1] * 10, b=[2] * 10, c=[4] * 10))
    assert scored.board["rank"].isna().all() and (scored.board["note"] != "").all()
    assert scored.verdict.startswith("No model could be ranked") and scored.tables["scores"].empty


def test_ranking_metric_undefined_everywhere_gives_way_to_the_next(make):
    run = make.backtest([[5, 5, 5, 5]], {"a": [[7]], "b": [[6]]})
    scored = make.score(run, "mase", "mae")
    assert list(scored.board.index) == ["b", "a"] and scored.board["mase"].isna().all()
    assert scored.findings["metric"] == "mae" and "Ranked by mae" in scored.notes
    assert make.score(run, "mase").board["rank"].isna().all()


def test_model_without_intervals_has_no_interval_score_and_no_rank_by_one(make):
    forecasts = {"bare": [[4]], "full": [[5]]}
    run = make.backtest([[1, 2, 4]], forecasts, levels=(80,), bounds={"full": (3, 7)})
    by_points = make.score(run, "mae")
    assert by_points.board["coverage_80"].isna().tolist() == [True, False]
    assert "No interval scores for bare" in by_points.notes
    board = make.score(run, "msis_80").board
    assert board["msis_80"]["full"] == 4 and "no intervals" in board["note"]["bare"]


def test_perfect_baseline_gives_no_skill(make):
    scored = make.score(make.backtest([[1, 2]], {"a": [[2]], "b": [[3]]}))
    assert scored.board["skill"].isna().all() and "perfect score" in scored.notes


def test_exact_ties_share_a_rank_in_roster_order(make):
    board = make.score(make.backtest([[1, 2]], {"c": [[9]], "b": [[3]], "a": [[1]]})).board
    assert list(board["rank"].items()) == [("b", 1), ("a", 1), ("c", 3)]


def test_one_model_is_ranked_alone(make):
    scored = make.score(make.backtest([[1, 2]] * 3, {"a": [[3]] * 3}))
    assert list(scored.board.loc["a", COUNTS]) == [1, 0, True, 3, 0]
    assert "only ranked model" in scored.verdict


def test_block_size_changes_no_digit(make):
    rng = np.random.default_rng(2)
    series = [rng.lognormal(rng.normal(0, 5), 1, rng.integers(70, 99)) for _ in range(40)]
    forecasts = {name: rng.lognormal(0, 1, (120, 18)) for name in "abc"}
    first, *others = (
        make.score(make.backtest(series, forecasts, season=4, block=size), "mase", "rmse", "wape")
        for size in (1, 17, 1000)
    )
    for other in others:
        assert first.board.equals(other.board) and first.findings == other.findings


def test_errors_by_step_and_origin_average_over_series(make):
    forecasts = {"a": [[1, 2], [3, 4], [5, 6], [7, 8]], "b": np.full((4, 2), 4)}
    tables = make.score(make.backtest(np.zeros((2, 8)), forecasts, gap=1, dated=True)).tables
    steps, origins = (tables[name].query("model == 'a'") for name in ("by_step", "by_origin"))
    assert steps[["step", "mae"]].to_numpy().tolist() == [[2, 4], [3, 5]]
    assert origins[["origin", "cutoff", "mae", "rank"]].to_numpy().tolist() == [
        [1, "1970-01-03", 3.5, 1],
        [2, "1970-01-05", 5.5, 2],
    ]
    ragged = make.score(make.backtest([np.zeros(8), np.zeros(13)], forecasts)).tables["by_origin"]
    assert set(ragged["cutoff"]) == {""} and list(ragged["mae"]) == [3.5, 4, 5.5, 4]


@pytest.mark.parametrize("models", [3, 8, 40])
def test_ranks_friedman_and_nemenyi_agree_with_scipy(models):
    from scipy import stats

    scores = np.random.default_rng(3).integers(0, 5, (25, models)).astype(float)
    ours = summarise_ranks(scores)
    assert ours.mean_ranks == pytest.approx(stats.rankdata(scores, axis=1).mean(axis=0))
    assert friedman_p(scores) == pytest.approx(stats.friedmanchisquare(*scores.T).pvalue)
    q = stats.studentized_range.ppf(0.95, models, np.inf) / np.sqrt(2)
    distance = q * np.sqrt(models * (models + 1) / (6 * 25))
    assert ours.critical_difference == pytest.approx(distance, rel=1e-4)
    assert ours.win_rates[0, 1] == pytest.approx(
        np.mean(np.sign(scores[:, 1] - scores[:, 0]) + 1) / 2
    )


def test_overall_intervals_agree_with_scipys_bootstrap(make):
    from scipy.stats import bootstrap

    ratios = np.random.default_rng(4).lognormal(-0.2, 0.3, 20)
    runs = [make.backtest([[1, 0]], {"base": [[1]], "a": [[x]]}, name=str(x)) for x in ratios]
    row = score_run(runs, make.metrics("mae"), "base").tables["overall"].iloc[0]
    theirs = bootstrap((np.log(ratios),), np.mean, method="percentile", random_state=0)
    expected = 1 - np.exp(theirs.confidence_interval)[::-1]
    assert list(row[["skill_lower", "skill_upper"]]) == pytest.approx(expected, abs=0.01)


def test_one_perfect_score_does_not_decide_the_overall_rank(make):
    errors = [0, *[20] * 9]
    runs = [
        make.backtest([[1, 0]], {"base": [[1]], "lucky": [[error]]}, name=f"d{number}")
        for number, error in enumerate(errors)
    ]
    scored = score_run(runs, make.metrics("mae"), "base")
    overall = scored.tables["overall"]
    assert list(overall["model"]) == ["base", "lucky"]
    assert overall["skill"].iloc[1] == pytest.approx(1 - (0.01 * 20**9) ** 0.1)
    assert "lucky" in scored.findings[""]["notes"][0]


def test_overall_skill_is_a_geometric_mean_over_models_ranked_everywhere(make):
    first = make.backtest([[1, 0]], {"base": [[4]], "a": [[1]], "b": [[1]]}, name="z")
    second = make.backtest([[1, 0]], {"base": [[90]], "a": [[160]], "b": [[1]]}, status={"b": 1})
    scored = score_run([first, second], make.metrics("mae"), "base")
    expected = {"rank": [1, 2], "model": ["a", "base"], "skill": [1 / 3, 0]}
    expected |= {"win_rate": [0.5, 0.5], "mean_rank": [1.5, 1.5]}
    # A quarter of the resamples of two datasets hold just the one, and a quarter the other.
    expected |= {"skill_lower": [1 - 160 / 90, 0], "skill_upper": [0.75, 0]}
    expected |= {"win_rate_lower": [0, 0], "win_rate_upper": [1, 1]}
    pd.testing.assert_frame_equal(
        scored.tables["overall"], pd.DataFrame(expected), check_dtype=False
    )
    assert list(scored.tables["leaderboard"]["dataset"]) == ["z"] * 3 + ["data"] * 3
    assert json.loads(json.dumps(scored.findings, allow_nan=False)) == scored.findings

    without = score_run([first, second], make.metrics("mae"), "b").tables["overall"]
    assert without["skill"].isna().all() and list(without["rank"]) == [1, 1]
    dead = replace(second, status=np.ones_like(second.status))
    assert score_run([first, dead], make.metrics("mae"), "base").tables["overall"].empty
