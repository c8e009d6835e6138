"""Everything that can be checked before a fit: the roster, the metrics, the data and the folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bench.core.dataset import Dataset, Folds
from bench.core.specs import Config, MetricSpec, ModelSpec, is_imported
from bench.core.text import listed
from bench.data.history import check_shared_clock
from bench.data.load import load_dataset
from bench.data.summary import describe
from bench.experiment.default_roster import with_default_roster
from bench.experiment.imported import ImportedEntry, folds_with_imports, import_entries
from bench.models.auto import with_members
from bench.models.combinations import Combination, is_combination, resolve_combinations
from bench.models.model import Model
from bench.models.roster import resolve
from bench.models.transforms import check_domain
from bench.runner.jobs import why_not_applicable
from bench.scoring.default_metrics import (
    RankingMetric,
    default_for_select,
    default_names,
    default_ranking,
)
from bench.scoring.measures import Metric
from bench.scoring.metrics import quantiles_to_forecast, resolve_metrics

_CLIPPING = (
    "Forecasts are clipped at zero where the history has no negative value. "
    "`nonnegative: false` turns that off."
)


@dataclass(frozen=True)
class Plan:
    config: Config
    models: tuple[Model, ...]
    """The entries that are fitted, and the members of `auto` that are no entries themselves."""
    combinations: tuple[Combination, ...]
    """The entries that are made from others' forecasts."""
    imported: tuple[ImportedEntry, ...]
    """The entries whose forecasts were made elsewhere."""
    metrics: tuple[Metric, ...]
    rankings: Mapping[str, RankingMetric]
    """The metric that ranks each dataset, by its name."""
    splits: tuple[tuple[Dataset, Folds], ...]
    roster_note: str = ""
    """How the default roster was suited to the data."""

    @property
    def roster(self) -> tuple[str, ...]:
        return tuple(spec.name for spec in self.config.models)

    def select_metric(self, dataset: Dataset, folds: Folds) -> Metric:
        """What a `select` entry chooses by."""
        return self.metrics[0] if self.config.metrics else default_for_select(dataset, folds)


def make_plan(config: Config) -> Plan:
    # A mistake in the roster is reported before a large file is read.
    resolved = {spec.name: resolve(spec) for spec in _to_fit(config)}
    metrics = resolve_metrics(config.metrics, config.levels, config.quantiles)
    config = replace(config, quantiles=quantiles_to_forecast(metrics, config.quantiles))
    datasets = [load_dataset(spec) for spec in config.datasets]
    config, imported = import_entries(config, datasets)
    splits = [
        (dataset, folds_with_imports(dataset, spec, imported, config))
        for spec, dataset in zip(config.datasets, datasets, strict=True)
    ]
    config, roster_note = with_default_roster(config, splits)
    fitted, combinations = _to_fit(config), resolve_combinations(config.models)
    models = tuple(resolved.get(spec.name) or resolve(spec) for spec in fitted)
    for index, (dataset, folds) in enumerate(splits):
        for entry in fitted:
            check_domain(entry, dataset)
        notes = (*folds.notes, *_notes_on_models(models, dataset, folds))
        splits[index] = dataset, replace(folds, notes=notes)
    if config.metrics:
        rankings = {dataset.name: RankingMetric(metrics[0]) for dataset in datasets}
    else:
        rankings = {dataset.name: default_ranking(dataset, folds) for dataset, folds in splits}
        specs = [MetricSpec(name) for name in default_names(rankings.values())]
        metrics = resolve_metrics(specs, config.levels, config.quantiles)
    return Plan(
        config, models, combinations, imported, metrics, rankings, tuple(splits), roster_note
    )


def _to_fit(config: Config) -> list[ModelSpec]:
    entries = with_members(config.models)
    return [spec for spec in entries if not (is_combination(spec) or is_imported(spec))]


def _notes_on_models(models: Sequence[Model], dataset: Dataset, folds: Folds) -> list[str]:
    """What may flatter a model on this dataset. A split that would leak for certain is refused."""
    pooling = {
        model.member_of or model.name: None
        for model in models
        if model.panel and model.pools_series and not why_not_applicable(model, dataset, folds)
    }
    notes = check_shared_clock(listed(pooling), dataset, folds) if pooling else []
    return notes + [note for model in models for note in model.notes]


def opening_lines(plan: Plan) -> list[str]:
    """How each dataset was read and will be split."""
    lines = []
    for dataset, folds in plan.splits:
        lines += [describe(dataset), f"  Split: {folds.description}"]
        if not plan.config.metrics:
            metric = plan.rankings[dataset.name].metric
            lines.append(f"  Ranking: by {metric.name} (`metrics` overrules)")
        lines += [f"  Note: {note}" for note in (*dataset.notes, *folds.notes)]
        if dataset.nonnegative is None and not (dataset.values[dataset.offsets[:-1]] < 0).all():
            lines.append(f"  {_CLIPPING}")
    return lines + ([plan.roster_note] if plan.roster_note else [])
