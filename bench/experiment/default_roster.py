"""The default roster: the nine classic models, `auto`, and what the data needs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bench.core.dataset import Dataset, Folds
from bench.core.demand import is_intermittent
from bench.core.specs import CLASSIC_MODELS, Config
from bench.core.text import listed
from bench.data.history import would_leak
from bench.engine.ets.forms import Smoothing, forms_matching, points_needed
from bench.models.auto import AUTO
from bench.models.builtin import family_of

_FOR_INTERMITTENT = ("croston", "tsb", "imapa")
_SMOOTHING_FORMS = {"ses": "ANN", "holt": "AAN", "holt_winters": "AAA"}
_ARIMA_POINTS = 8  # one difference, four coefficients and three to spare
_AIRLINE_POINTS = 6  # beside the season that differencing takes: the same, with two coefficients


def with_default_roster(
    config: Config, splits: Sequence[tuple[Dataset, Folds]]
) -> tuple[Config, str]:
    """The config without the candidates that suit no dataset, and a sentence that says why."""
    if not any(spec.is_candidate for spec in config.models):
        return config, ""
    reasons = {name: why for split in splits for name, why in _called_for(*split).items()}
    fitting = [name for name in CLASSIC_MODELS if any(_can_fit(name, *split) for split in splits)]
    kept = (*fitting, AUTO, *reasons)
    models = tuple(spec for spec in config.models if not spec.is_candidate or spec.name in kept)
    names = [spec.name for spec in models]
    changes = [
        f"adds {listed([name for name in reasons if reasons[name] == why])} for {why}"
        for why in dict.fromkeys(reasons.values())
    ]
    if unfit := [name for name in CLASSIC_MODELS if name not in names]:
        changes.append(f"leaves out {listed(unfit)}, which cannot fit any fold")
    said = (
        f"The default roster {'; it '.join(changes)}. `models` overrules that." if changes else ""
    )
    baseline = config.baseline if config.baseline in names else names[0]
    return replace(config, models=models, baseline=baseline), said


def _called_for(dataset: Dataset, folds: Folds) -> dict[str, str]:
    """The further models that this dataset needs, each with the reason."""
    reasons: dict[str, str] = {}
    longest = (folds.end - folds.start).max()
    if is_intermittent(dataset.values, dataset.offsets[:-1], dataset.offsets[1:]):
        reasons |= dict.fromkeys(_FOR_INTERMITTENT, "intermittent demand")
    if sum(1 < season <= longest / 2 for season in dataset.seasons) > 1:
        reasons["mstl"] = "several seasons"
    observed = np.count_nonzero(~np.isnan(dataset.values))
    if observed >= family_of("boosted").least_values and not would_leak(dataset, folds):
        reasons["boosted"] = "a dataset of this size"
    return reasons


def _can_fit(model: str, dataset: Dataset, folds: Folds) -> bool:
    season, longest = dataset.season, int((folds.end - folds.start).max())
    if season == 1 and model in ("holt_winters", "airline"):
        return False
    if model in _SMOOTHING_FORMS:
        (form,) = forms_matching(_SMOOTHING_FORMS[model])
        return longest >= points_needed(form, season, Smoothing())
    needed = {
        "seasonal_naive": season,
        "arima": _ARIMA_POINTS,
        "airline": max(2 * season, season + _AIRLINE_POINTS),
    }
    return longest >= needed.get(model, 1)
