"""Everything that can be checked before a fit: the roster, the metrics, the data and the folds."""

from dataclasses import dataclass, replace

from bench.core.dataset import Dataset, Folds
from bench.core.specs import Config, is_imported
from bench.core.text import listed
from bench.data.history import check_shared_clock
from bench.data.load import load_dataset
from bench.data.summary import describe
from bench.experiment.imported import ImportedEntry, folds_with_imports, import_entries
from bench.models.combinations import Combination, is_combination, resolve_combinations
from bench.models.model import Model
from bench.models.roster import resolve
from bench.models.transforms import check_domain
from bench.scoring.metrics import Metric, resolve_metrics

_CLIPPING = (
    "Forecasts are clipped at zero where the history has no negative value. "
    "`nonnegative: false` turns that off."
)


@dataclass(frozen=True)
class Plan:
    config: Config
    models: tuple[Model, ...]
    """The entries that are fitted."""
    combinations: tuple[Combination, ...]
    """The entries that are made from others' forecasts."""
    imported: tuple[ImportedEntry, ...]
    """The entries whose forecasts were made elsewhere."""
    metrics: tuple[Metric, ...]
    splits: tuple[tuple[Dataset, Folds], ...]

    @property
    def roster(self) -> tuple[str, ...]:
        return tuple(spec.name for spec in self.config.models)


def make_plan(config: Config) -> Plan:
    fitted = [spec for spec in config.models if not (is_combination(spec) or is_imported(spec))]
    models = tuple(map(resolve, fitted))
    metrics = resolve_metrics(config.metrics, config.levels)
    datasets = [load_dataset(spec) for spec in config.datasets]
    config, imported = import_entries(config, datasets)
    combinations = resolve_combinations(config.models)
    splits = []
    for spec, dataset in zip(config.datasets, datasets, strict=True):
        for entry in fitted:
            check_domain(entry, dataset)
        folds = folds_with_imports(dataset, spec, imported, config)
        panels = [model.name for model in models if model.panel and model.pools_series]
        notes = check_shared_clock(listed(panels), dataset, folds) if panels else []
        notes += [note for model in models for note in model.notes]
        splits.append((dataset, replace(folds, notes=(*folds.notes, *notes))))
    return Plan(config, models, combinations, imported, metrics, tuple(splits))


def opening_lines(plan: Plan) -> list[str]:
    """How each dataset was read and will be split."""
    lines = []
    for dataset, folds in plan.splits:
        lines += [describe(dataset), f"  Split: {folds.description}"]
        lines += [f"  Note: {note}" for note in (*dataset.notes, *folds.notes)]
        if dataset.nonnegative is None and not (dataset.values[dataset.offsets[:-1]] < 0).all():
            lines.append(f"  {_CLIPPING}")
    return lines
