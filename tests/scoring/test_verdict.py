from itertools import product

import numpy as np
import pandas as pd
import pytest

import bench
from bench.scoring.scores import score
from bench.scoring.significance import TTests, diebold_mariano
from bench.scoring.verdict import judge

HORIZON = 4


def errors(rng, series, origins, step=HORIZON, models=8):
    """Each error sums the innovations since its origin, so overlapping folds share some."""
    innovations = rng.normal(size=(models, series, origins * step + HORIZON))
    return innovations[..., np.arange(origins)[:, None] * step + np.arange(HORIZON)].cumsum(axis=-1)


def run_of(make, misses, step=HORIZON, **options):
    _, series, origins, horizon = misses.shape
    forecasts = {f"m{i}": each.reshape(-1, horizon) for i, each in enumerate(misses)}
    zeros = np.zeros((series, origins * step + horizon + 1))
    return make.backtest(zeros, forecasts, step=step, dated=True, **options)


def scores_of(make, misses, step=HORIZON, metric="mae"):
    run = run_of(make, misses, step)
    return score(run, make.metrics(metric), run.models)[metric]


@pytest.mark.parametrize(
    ("series", "origins", "step", "shock", "metric", "most"),
    [
        (1, 5, 4, 0, "rmse", 0.065),
        (50, 3, 4, 0, "mae", 0.065),
        (50, 6, 4, 1.5, "mae", 0.1),
        (1, 18, 1, 0, "mae", 0.065),
        (50, 9, 1, 1.5, "mae", 0.1),
    ],
)
def test_equal_models_are_seldom_separated(make, series, origins, step, shock, metric, most):
    """The bound allows two standard errors. perf/verdict.py has more designs, and every metric."""
    rng, trials, separated = np.random.default_rng(0), 250, np.zeros(2)
    for _ in range(trials):
        misses = errors(rng, series, origins, step) + shock * errors(rng, 1, origins, step)
        scores = scores_of(make, misses, step, metric)
        separated += [not judge(scores.of_models(np.arange(n)), None).tied.all() for n in (2, 8)]
    assert (separated / trials <= most + 2 * np.sqrt(most * (1 - most) / trials)).all()


@pytest.mark.parametrize(
    "origins",
    [
        [range(1), range(1, 2), range(2, 3)],
        [range(24), *[range(22, 24)] * 8],
        [range(4), *[range(3, 4)] * 8],
    ],
    ids=["one each", "new products", "newest products"],
)
def test_equal_models_are_seldom_separated_where_few_series_have_different_origins(make, origins):
    rng, count = np.random.default_rng(0), max(own.stop for own in origins)
    kept = np.array([origin in own for own in origins for origin in range(count)])
    separated = 0
    for _ in range(200):
        run = run_of(make, errors(rng, len(origins), count, models=2))
        scores = score(run, make.metrics("mae"), run.models, kept)["mae"]
        separated += not judge(scores, None).tied.all()
    assert separated / 200 <= 0.065 + 2 * np.sqrt(0.065 * 0.935 / 200)


@pytest.mark.parametrize(("series", "origins"), [(1, 12), (50, 1)])
def test_a_bad_model_does_not_make_chance_gaps_among_the_others_clear(make, series, origins):
    rng, tied = np.random.default_rng(0), []
    for _ in range(150):
        misses = errors(rng, series, origins)
        misses[-1] *= 5
        tied.append(judge(scores_of(make, misses), None).tied)
    called = 1 - np.mean(tied, axis=0)
    assert called[-1] > 0.95 and called[:-1].mean() < 0.1


def test_folds_with_no_sales_are_evidence_under_wape(make):
    sales = np.resize([0, 0, 5.0], 40)
    forecasts = dict(zip("ab", np.random.default_rng(0).random((2, 30, 1)), strict=True))
    assert "rests on 30 origins" in make.score(make.backtest([sales], forecasts), "wape").verdict


@pytest.mark.filterwarnings("error")
def test_a_plugins_overflow_on_one_model_leaves_the_tests_of_the_others(make):
    def squared(actual, forecast):
        return np.mean((actual - forecast) ** 2)

    misses = errors(np.random.default_rng(1), 1, 8, models=3)
    misses[2, 0, 0, 0] = 1e200
    run = run_of(make, misses)
    ours, theirs = map(
        diebold_mariano, score(run, make.metrics(squared, "mse"), run.models).values()
    )
    assert ours.tests.p_values[0, 1] == pytest.approx(theirs.tests.p_values[0, 1])


@pytest.mark.parametrize(
    ("series", "said"), [(1, "no value on parts of a series"), (30, "m1 is clearly better")]
)
def test_a_plugin_that_needs_many_points_has_no_evidence_from_time(make, series, said):
    def long_miss(actual, forecast):
        return np.abs(actual - forecast).mean() if len(actual) > 10 else np.nan

    misses = errors(np.random.default_rng(1), series, 6, models=2)
    misses[1] *= 0.5
    assert said in make.score(run_of(make, misses), long_miss).verdict


def test_model_30_percent_better_on_50_series_is_found_with_a_true_interval(make):
    rng, found, covered = np.random.default_rng(0), 0, 0
    for _ in range(100):
        misses = errors(rng, 50, 6)
        misses[0] *= 0.7
        judgement = judge(scores_of(make, misses), baseline=1)
        low, high = judgement.baseline_test.gain_interval(0, 1)
        found += list(judgement.tied) == [True] + [False] * 7
        covered += low < 0.3 < high
    assert found >= 90 and covered >= 93


def test_across_origins_it_is_statsmodels_diebold_mariano_test(make):
    stattools = pytest.importorskip("statsmodels.tsa.stattools")
    if not hasattr(stattools, "diebold_mariano_test"):
        pytest.skip("statsmodels has the test from 0.15")
    misses = 1 + np.random.default_rng(1).random((2, 1, 15, 1))
    misses[1] += 0.2
    # The mean error is tested by its plain differences, which here are those of absolute errors.
    ours = diebold_mariano(scores_of(make, misses, step=1, metric="me")).tests
    theirs = stattools.diebold_mariano_test(
        np.zeros(15), *misses[:, 0, :, 0], lags=0, criterion="mad", harvey_adj=True
    )
    assert ours.p_values[0, 1] == pytest.approx(theirs.pvalue)


@pytest.mark.parametrize(("origins", "gap"), [(20, 0), (60, 0), (60, 4)])
def test_standard_error_allows_for_origins_that_overlap(make, origins, gap):
    """It is set against the spread of the gap over many trials."""
    rng, gaps, variances = np.random.default_rng(1), [], []
    for _ in range(300):
        innovations = rng.normal(size=(2, origins + gap + HORIZON))
        misses = innovations[:, np.arange(origins)[:, None] + np.arange(gap + HORIZON)].cumsum(-1)
        forecasts = dict(zip("ab", 100 + misses[..., gap:], strict=True))
        run = make.backtest([np.zeros(origins + 20)], forecasts, step=1, gap=gap)
        tests = diebold_mariano(score(run, make.metrics("me"), run.models)["me"]).tests
        gaps.append(tests.means[1] - tests.means[0])
        variances.append(tests.variance[0, 1])
    assert np.sqrt(np.mean(variances)) == pytest.approx(np.std(gaps), rel=0.2)


def test_p_values_are_students_for_any_degrees_of_freedom():
    from scipy.stats import t

    for df, gap in product((1, 2.5, 30, 1e5), (0.8, 2, 6)):
        tests = TTests(np.array([0.0, gap]), 1.0, np.ones((2, 2)), df)
        assert tests.p_values[0, 1] == pytest.approx(2 * t.sf(gap, df), rel=2e-4)


def test_joint_test_is_chi_squared_on_the_spread_of_means_with_one_known_variance():
    from scipy.stats import chi2

    rng = np.random.default_rng(0)
    for models in (2, 3, 8, 15):
        means = 1.5 * rng.normal(size=models)
        tests = TTests(means, 1.0, np.full((models, models), 2.0), 1e9)
        spread = ((means - means.mean()) ** 2).sum()
        assert tests.joint_p_value() == pytest.approx(chi2.sf(spread, models - 1), rel=1e-2)


@pytest.mark.parametrize("series", [1, 12])
def test_models_that_miss_a_yearly_peak_are_called_on_four_years_of_months(series, tmp_path):
    months = pd.date_range("2020", periods=47, freq="MS")
    noise = np.random.default_rng(0).normal(1, 0.1, (series, 47))
    frame = pd.DataFrame({"unique_id": np.arange(series).repeat(47), "ds": np.tile(months, series)})
    frame["y"] = (np.where(months.month == 1, 450, 100) * noise).ravel()
    models = ["naive", "seasonal_naive", "ses", "holt_winters", "ets", "arima", "airline"]
    config = {"datasets": [{"name": "d", "frame": frame}], "models": models}
    run = bench.run(config, out=tmp_path, cache=False, report=False, jobs=1, quiet=True)
    assert not run.leaderboard.set_index("model").loc["naive", "tied_with_best"]


def test_one_erratic_model_hides_no_difference_among_the_others(make):
    misses = errors(np.random.default_rng(0), 1, 12, models=4)
    misses[0] *= 0.3
    misses[3, 0, 5] *= 1e4
    assert list(judge(scores_of(make, misses), None).tied) == [True, False, False, True]


def test_one_origin_of_a_panel_is_scipys_paired_t_test_and_speaks_of_that_period(make):
    from scipy.stats import ttest_rel

    misses = errors(np.random.default_rng(2), 200, 1, models=2)
    biased = misses + np.reshape([50, 50.3], (2, 1, 1, 1))
    ours = diebold_mariano(scores_of(make, biased, metric="me")).tests
    assert ours.p_values[0, 1] == pytest.approx(ttest_rel(*biased.mean(axis=(2, 3))).pvalue)
    misses[1] *= 0.5
    scored = make.score(run_of(make, misses))
    assert list(scored.board["tied_with_best"]) == [True, False]
    assert "m1 beats the baseline, m0, by" in scored.verdict and "95% interval" in scored.verdict
    assert "about that one period alone" in scored.verdict


@pytest.mark.parametrize(("times", "tied"), [(slice(None), False), (slice(5, 8), True)])
def test_a_gap_that_one_holiday_makes_is_not_called_however_many_origins_forecast_it(
    make, times, tied
):
    """Every series and most origins see the holiday, so a test across either would call it."""
    rng, origins, horizon = np.random.default_rng(3), 8, 8
    by_time = 1 + 0.1 * rng.random((3, 40, origins + horizon - 1))
    by_time[1, :, times] += 1
    by_time[2] *= 4
    misses = by_time[..., np.arange(origins)[:, None] + np.arange(horizon)]
    assert list(judge(scores_of(make, misses, step=1), None).tied) == [True, tied, False]


def test_a_gap_that_grows_with_the_step_is_no_change_over_time(make):
    misses = 1 + 0.1 * np.random.default_rng(3).random((2, 40, 5, 12))
    misses[1] += (np.arange(12) / 6) ** 4
    scored = make.score(run_of(make, misses, step=1))
    assert list(scored.board["tied_with_best"]) == [True, False]
    assert "share shocks" not in scored.verdict


@pytest.mark.parametrize(("factor", "tied"), [(1.07, True), (1.13, False)])
def test_the_gap_in_a_squared_metric_is_large_if_that_in_its_root_is(make, factor, tied):
    misses = np.ones((3, 40, 1, HORIZON)) + np.random.default_rng(0).normal(0, 1e-3, (3, 40, 1, 1))
    misses[1] *= factor + (factor - 1) * np.resize([2.7, -2.7], (40, 1, 1))
    misses[1] *= factor / np.sqrt(np.mean(misses[1] ** 2))
    misses[2] *= 3
    assert list(judge(scores_of(make, misses, metric="mse"), None).tied) == [True, tied, False]


@pytest.mark.parametrize(("origins", "step"), [(12, 4), (18, 1)])
def test_a_plugins_total_gets_the_test_of_the_mean(make, origins, step):
    def total_miss(actual, forecast):
        return np.abs(actual - forecast).sum()

    run = run_of(make, errors(np.random.default_rng(3), 1, origins, step, models=3), step)
    total, mean = map(
        diebold_mariano, score(run, make.metrics(total_miss, "mae"), run.models).values()
    )
    np.testing.assert_allclose(total.tests.p_values, mean.tests.p_values, rtol=0.1)


@pytest.mark.parametrize(("origins", "step"), [(1, 4), (2, 4), (5, 1)])
def test_one_series_with_few_separate_origins_is_too_little_evidence(make, origins, step):
    misses = errors(np.random.default_rng(4), 1, origins, step, models=2)
    misses[1] *= 0.01
    scored = make.score(run_of(make, misses, step))
    assert scored.board["tied_with_best"].all() and "too little evidence" in scored.verdict


def test_strong_shared_shocks_are_seen_and_named(make):
    rng = np.random.default_rng(5)
    scored = make.score(run_of(make, errors(rng, 50, 3) + 2 * errors(rng, 1, 3)))
    assert scored.board["tied_with_best"].all() and "share shocks" in scored.verdict


def test_copies_of_one_series_are_no_more_evidence_than_their_origins(make):
    misses = errors(np.random.default_rng(5), 1, 6, models=2)
    alone = diebold_mariano(scores_of(make, misses)).tests
    copied = diebold_mariano(scores_of(make, misses.repeat(30, axis=1))).tests
    assert copied.p_values[0, 1] == pytest.approx(alone.p_values[0, 1], rel=0.01)


def test_shared_shocks_add_the_variance_of_a_two_way_analysis_of_variance(make):
    rng, series, origins = np.random.default_rng(5), 30, 5
    misses = 50 + errors(rng, series, origins, models=2) + errors(rng, 1, origins, models=2)
    misses[1] += 2 * rng.normal(size=(series, 1, 1))
    gaps = (misses[1] - misses[0]).mean(axis=-1)
    of_series, of_origins = gaps.mean(axis=1), gaps.mean(axis=0)
    residual = ((gaps - of_series[:, None] - of_origins + gaps.mean()) ** 2).sum()
    residual /= (series - 1) * (origins - 1)
    mean_squares = origins * of_series.var(ddof=1) + series * of_origins.var(ddof=1) - residual
    ours = diebold_mariano(scores_of(make, misses, metric="me")).tests
    assert ours.variance[0, 1] == pytest.approx(mean_squares / gaps.size)


@pytest.mark.parametrize(("gap", "tied"), [(0.05, True), (0.15, False)])
def test_only_a_large_gap_is_called_on_a_one_sided_test(make, gap, tied):
    swings = np.resize([1.0, -1.0], (40, 1, 1))
    misses = np.ones((3, 40, 1, HORIZON)) + np.random.default_rng(0).normal(0, 1e-3, (3, 40, 1, 1))
    # A paired t-test of this gap has t = 1.9, whatever its size. The third model is far off.
    misses[1] += gap * (1 + swings * np.sqrt(39) / 1.9)
    misses[2] *= 3
    scores = scores_of(make, misses, metric="me")
    assert 0.05 < diebold_mariano(scores).tests.p_values[0, 1] < 0.1
    assert list(judge(scores, None).tied) == [True, tied, False]
    assert judge(scores.of_models(np.arange(2)), None).tied.all()


def test_small_gap_is_called_on_overwhelming_evidence(make):
    misses = np.abs(errors(np.random.default_rng(0), 200, 1, models=1)).repeat(3, axis=0)
    misses[1:] *= np.reshape([1.01, 2], (2, 1, 1, 1))
    assert list(judge(scores_of(make, misses), None).tied) == [True, False, False]


@pytest.mark.parametrize(("origins", "one_period"), [(1, True), (6, True), (7, False)])
def test_under_two_and_a_half_horizons_the_verdict_is_about_that_period(make, origins, one_period):
    """A few more origins must not take away the verdict that one of them gives."""
    rng = np.random.default_rng(0)
    misses = errors(rng, 40, origins, 1, 4) + 0.5 * errors(rng, 1, origins, 1, 4)
    misses[-1] *= 3
    scored = make.score(run_of(make, misses, step=1))
    assert not scored.board["tied_with_best"]["m3"]
    assert ("Earlier origins would show if it lasts" in scored.verdict) == one_period


def test_sentence_on_the_baseline_stays_as_worse_models_join(make):
    rng = np.random.default_rng(6)
    for series, origins in ((1, 12), (30, 4)):
        misses = errors(rng, series, origins) + 0.5 * errors(rng, 1, origins)
        misses[1] *= 0.3
        misses[2:] *= np.arange(1, 7)[:, None, None, None]
        said = {
            sentence
            for models in (2, 3, 8)
            for sentence in make.score(run_of(make, misses[:models])).findings["verdict"]
            if "the baseline" in sentence
        }
        assert len(said) == 1 and "95% interval" in said.pop()


@pytest.mark.parametrize("series", [1, 30])
def test_copies_of_a_model_change_no_verdict(make, series):
    misses = errors(np.random.default_rng(6), series, 12, models=3)
    misses[2] *= 4
    alone = make.score(run_of(make, misses)).board["tied_with_best"].sort_index()
    copied = make.score(run_of(make, misses[[0, 1, 2, 0, 1, 2]])).board["tied_with_best"]
    assert list(copied.sort_index()) == list(alone) * 2 == [True, True, False] * 2
    same = make.score(run_of(make, misses[[0, 0]]))
    assert same.board["tied_with_best"].all() and "share the lead" in same.verdict
    nearly = make.score(run_of(make, np.stack([misses[0], misses[0] * (1 + 1e-8)])))
    assert nearly.board["tied_with_best"].all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("leader", "blast"), [(1, 1e200), (0, 1)])
def test_overflowing_forecast_or_perfect_leader_is_still_told_apart(make, leader, blast):
    misses = errors(np.random.default_rng(7), 30, 3, models=2)
    misses[0] *= leader
    misses[1, 0, 0] *= blast
    assert list(make.score(run_of(make, misses), "rmse").board["tied_with_best"]) == [True, False]


def test_tie_below_a_clearly_worse_model_is_explained(make):
    misses = np.abs(errors(np.random.default_rng(8), 30, 3, models=1)).repeat(3, axis=0)
    misses[1] *= 1.1
    misses[2, 0] *= 10
    scored = make.score(run_of(make, misses))
    assert scored.board["tied_with_best"].to_dict() == {"m0": True, "m1": False, "m2": True}
    assert "m2 ranks below m1, but its gap to m0 varies too much from series" in scored.verdict


def test_ranking_by_coverage_speaks_of_its_target_and_not_of_error(make):
    misses = errors(np.random.default_rng(9), 30, 3, models=2)
    points = misses.reshape(2, -1, 1, HORIZON)
    bounds = {f"m{i}": (points[i] - width, points[i] + width) for i, width in enumerate((0.3, 2))}
    verdict = make.score(run_of(make, misses, levels=(80,), bounds=bounds), "coverage_80").verdict
    assert "clearly nearer to 80 than that of the baseline, m0" in verdict
    assert "error" not in verdict
