import numpy as np
import pytest

from bench.scoring.scores import score
from bench.scoring.significance import contrasts, timeline
from bench.scoring.verdict import judge

TRIALS = 300
HORIZON = 4


def errors(rng, series, origins, step, models=8):
    """Each error sums the innovations since its origin, so overlapping folds share some."""
    innovations = rng.normal(size=(models, series, origins * step + HORIZON))
    return innovations[..., np.arange(origins)[:, None] * step + np.arange(HORIZON)].cumsum(axis=-1)


def run_of(make, misses, step=HORIZON, dated=True):
    _, series, origins, horizon = misses.shape
    forecasts = {f"m{i}": each.reshape(-1, horizon) for i, each in enumerate(misses)}
    zeros = np.zeros((series, origins * step + horizon + 1))
    return make.backtest(zeros, forecasts, step=step, dated=dated)


def evidence(make, run, metric="mae"):
    return score(run, make.metrics(metric), run.models)[metric], timeline(run.dataset, run.folds)


@pytest.mark.parametrize(
    ("series", "origins", "step", "shock"),
    [(1, origins, step, 0) for origins in (5, 12, 40) for step in (HORIZON, 2)]
    + [(50, origins, HORIZON, shock) for origins in (3, 6) for shock in (0, 0.5, 1.5)]
    + [(50, 6, 2, 1)],
)
def test_eight_equal_models_are_seldom_separated(make, series, origins, step, shock):
    rng, separated = np.random.default_rng(0), 0
    for _ in range(TRIALS):
        misses = errors(rng, series, origins, step) + shock * errors(rng, 1, origins, step)
        separated += not judge(*evidence(make, run_of(make, misses, step))).tied.all()
    assert separated / TRIALS <= 0.08


def test_model_30_percent_better_on_50_series_is_found_with_a_true_interval(make):
    rng, found, covered = np.random.default_rng(0), 0, 0
    for _ in range(TRIALS):
        misses = errors(rng, 50, 6, HORIZON)
        misses[0] *= 0.7
        judgement = judge(*evidence(make, run_of(make, misses)))
        found += list(judgement.tied) == [True] + [False] * 7
        covered += judgement.gains[1, 0] < 0.3 < judgement.gains[1, 1]
    assert found / TRIALS >= 0.9 and covered / TRIALS >= 0.95


def test_across_origins_the_statistic_is_statsmodels_diebold_mariano(make):
    stattools = pytest.importorskip("statsmodels.tsa.stattools")
    if not hasattr(stattools, "diebold_mariano_test"):
        pytest.skip("statsmodels has the test from 0.15")
    misses = 1 + np.random.default_rng(1).random((2, 1, 15, 1))
    # The mean error is tested by its plain differences, which here are those of absolute errors.
    ours = contrasts(*evidence(make, run_of(make, misses, step=1), "me"), np.arange(2))
    theirs = stattools.diebold_mariano_test(
        np.zeros(15), *misses[:, 0, :, 0], lags=0, criterion="mad", harvey_adj=True
    )
    assert ours.p_values[1] == pytest.approx(theirs.pvalue)


def test_overlapping_origins_use_the_hac_variance_with_harveys_correction(make):
    from statsmodels.api import OLS

    misses = 50 + errors(np.random.default_rng(1), 1, 40, 2, models=2)
    ours = contrasts(*evidence(make, run_of(make, misses, step=2), "me"), np.arange(2))
    differences = (misses[1] - misses[0])[0].mean(axis=1)
    options = {"maxlags": 1, "kernel": "uniform", "use_correction": False}
    fit = OLS(differences, np.ones(40)).fit(cov_type="HAC", cov_kwds=options)
    harvey = (40 + 1 - 2 * 2 + 2 * 1 / 40) / 40
    assert ours.difference.spread.variance[1] == pytest.approx(fit.bse[0] ** 2 / harvey)


def test_undated_holdout_is_close_to_scipys_paired_t_test(make):
    from scipy.stats import ttest_rel

    misses = 50 + errors(np.random.default_rng(2), 200, 1, HORIZON, models=2)
    ours = contrasts(*evidence(make, run_of(make, misses, dated=False), "me"), np.arange(2))
    assert ours.p_values[1] == pytest.approx(ttest_rel(*misses.mean(axis=(2, 3))).pvalue, rel=0.02)


def test_one_origin_on_one_calendar_is_too_little_evidence(make):
    misses = errors(np.random.default_rng(3), 200, 1, HORIZON, models=2)
    misses[1] *= 0.5
    dated, undated = (make.score(run_of(make, misses, dated=dated)) for dated in (True, False))
    assert dated.board["tied_with_best"].all()
    assert "too little evidence" in dated.verdict and "`origins`" in dated.verdict
    assert list(undated.board["tied_with_best"]) == [True, False]
    assert "m1 beats the baseline, m0, by" in undated.verdict and "95% interval" in undated.verdict


@pytest.mark.parametrize(("origins", "step"), [(1, 4), (2, 4), (5, 1)])
def test_one_series_with_few_separate_origins_is_too_little_evidence(make, origins, step):
    misses = errors(np.random.default_rng(4), 1, origins, step, models=2)
    misses[1] *= 0.01
    scored = make.score(run_of(make, misses, step))
    assert scored.board["tied_with_best"].all() and "too little evidence" in scored.verdict


def test_undated_series_of_any_length_are_seen_to_share_strong_shocks(make):
    rng = np.random.default_rng(5)
    misses = errors(rng, 50, 3, HORIZON) + 2 * errors(rng, 1, 3, HORIZON)
    forecasts = {f"m{i}": each.reshape(-1, HORIZON) for i, each in enumerate(misses)}
    scored = make.score(make.backtest([np.zeros(20 + i) for i in range(50)], forecasts))
    assert scored.board["tied_with_best"].all() and "share shocks" in scored.verdict


@pytest.mark.parametrize("series", [1, 30])
def test_copies_of_a_model_change_no_verdict(make, series):
    misses = errors(np.random.default_rng(6), series, 12, HORIZON, models=3)
    misses[2] *= 4
    alone = make.score(run_of(make, misses)).board["tied_with_best"].sort_index()
    copied = make.score(run_of(make, misses[[0, 1, 2, 0, 1, 2]])).board["tied_with_best"]
    assert list(copied.sort_index()) == list(alone) * 2 == [True, True, False] * 2
    same = make.score(run_of(make, misses[[0, 0]]))
    assert same.board["tied_with_best"].all() and "share the lead" in same.verdict


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("leader", "blast"), [(1, 1e6), (1, 1e200), (0, 1)])
def test_exploding_forecast_or_perfect_leader_is_still_told_apart(make, leader, blast):
    misses = errors(np.random.default_rng(7), 30, 3, HORIZON, models=2)
    misses[0] *= leader
    misses[1, 0, 0] *= blast
    assert list(make.score(run_of(make, misses), "rmse").board["tied_with_best"]) == [True, False]


@pytest.mark.parametrize(("series", "origins"), [(1, 3), (1, 5), (50, 3)])
@pytest.mark.parametrize("camps", [[0] * 4 + [1] * 4, [0] * 7 + [1]])
def test_equal_models_in_two_camps_are_seldom_separated(make, series, origins, camps):
    rng, separated, own = np.random.default_rng(8), 0, 0.05 if series == 1 else 0.7
    for _ in range(TRIALS):
        misses = own * errors(rng, series, origins, HORIZON)
        misses += errors(rng, 1, origins, HORIZON)[camps]
        separated += not judge(*evidence(make, run_of(make, misses))).tied.all()
    assert separated / TRIALS <= 0.08


@pytest.mark.parametrize(("factor", "amount"), [(4, 0), (1, 1.5)])
def test_model_far_worse_at_each_of_five_origins_is_told_apart(make, factor, amount):
    """By a steady factor among unlike models, or by a steady amount above a floor that swings."""
    rng, found, covered = np.random.default_rng(9), 0, 0
    for _ in range(100):
        misses = np.abs(rng.normal(size=(8, 1, 5, 12))) * np.sqrt(np.pi / 2)
        misses += amount * rng.exponential(size=(5, 1))
        misses[7] = factor * misses[7] + amount
        judgement = judge(*evidence(make, run_of(make, misses, step=12)))
        low, high = judgement.gains[7]
        assert (low > 0) == (not judgement.tied[7])
        found += not judgement.tied[7]
        covered += low < 1 - (1 + amount) / (factor * (1 + amount) + amount) < high
    assert found >= 90 and covered >= 95
