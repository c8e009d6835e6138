"""`bench.diagnose`: one series through the Box-Jenkins method, and the files that record it."""

import filecmp
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from bench.config.load import load_config
from bench.config.plain import plain_config
from bench.core.dataset import Dataset
from bench.core.errors import InputError, Location, suggest
from bench.core.files import HISTORY, OutputFolder
from bench.core.redaction import Redaction
from bench.core.specs import Config, DatasetSpec, ModelSpec
from bench.core.text import legal_name
from bench.data.load import load_dataset
from bench.data.summary import describe
from bench.diagnostics.analysis import analyse
from bench.diagnostics.entries import parse_models, parse_transforms
from bench.diagnostics.record import GENERATOR, record_of
from bench.diagnostics.series import notes_for_one_series, single_series
from bench.engine.compiled import ensure_compiled
from bench.experiment.narration import narrator
from bench.models.roster import resolve
from bench.models.transforms import check_domain
from bench.report.diagnosis.page import notebook_frame, render_diagnosis
from bench.report.diagnosis.text import diagnosis_text

PAGE, RECORD = "diagnosis.html", "diagnosis.json"
MOST_STEPS_AHEAD = 10_000
_SIGNATURES = {PAGE: f"/* {GENERATOR} */", RECORD: f'"generator": "{GENERATOR}"'}
_SIGNED_WITHIN = 65_536


class Diagnosis:
    """Prints as the summary, shows as the page in a notebook, and indexes as diagnosis.json."""

    def __init__(self, folder: Path, data: dict[str, Any], summary: str, html: str) -> None:
        self.folder, self.data, self.summary, self.html = folder, data, summary, html

    def __getitem__(self, key: str) -> Any:
        return self.data[key]

    @property
    def models(self) -> pd.DataFrame:
        """A row for each fitted model. Compare criteria only within a `group`."""
        keys = ("name", "spec", "group", "sigma2", "loglik", "aic", "aicc", "bic", "rss")
        rows = [
            {key: model[key] for key in keys}
            | model["errors"]
            | {"ljung_box_p": model["ljung_box"]["p_value"]}
            for model in self.data["models"]
        ]
        return pd.DataFrame(rows)

    @property
    def forecast(self) -> pd.DataFrame:
        """The best model's forecast and intervals, a row for each step."""
        return pd.DataFrame(self.data["forecast"])

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        return notebook_frame(self.html)


def diagnose(
    source: Any,
    series: Any = None,
    transform: Any = None,
    models: Any = (),
    out: str | Path | None = None,
    *,
    dataset: str | None = None,
    quiet: bool = False,
    force: bool = False,
    **keys: Any,
) -> Diagnosis:
    """Work up one series, and write diagnosis.html and diagnosis.json to `out`.

    `source` is a built-in dataset's name, a data file, a config, a frame, a pandas Series or an
    array. `series` and `dataset` default to the first. `models` are built-ins' names or orders,
    such as "0,1,1x0,1,1". `keys` are dataset keys, such as `season=12`, and `horizon`.

    An earlier, different diagnosis in the folder moves to its history. So does, with `force`, a
    file of the user's that has one of the two names.
    """
    say, transforms = narrator(quiet), parse_transforms(transform)
    config = load_config(_as_source(source), keys, top_level=False)
    folder = Path("results", legal_name(f"{config.name}-diagnosis")) if out is None else Path(out)
    spec, notes = _pick_dataset(config, dataset)
    if (spec.split.horizon or 0) > MOST_STEPS_AHEAD:
        raise InputError(
            f"a diagnosis forecasts at most {MOST_STEPS_AHEAD:,} steps. Lower --horizon."
        )
    one = _pick_series(spec, series)
    notes += one.notes
    check_domain(
        ModelSpec("diagnose", None, transform=transforms, where=Location("--transform")), one
    )
    entries = parse_models(() if models is None else models, one.season)
    engines = {engine for entry in entries for engine in resolve(entry).engines}
    for note in notes:
        say(note)

    earlier = len(list(folder.glob(f"{HISTORY}/*/{RECORD}")))
    with OutputFolder(folder, (PAGE, RECORD), _own_files, _repeats).staged(force) as stage:
        ensure_compiled({"arima", *engines}, say)
        subject = single_series(one, spec, config.seed)
        redaction = Redaction(plain_config(config), config.models[0].base)
        description = redaction.text(describe(one).removeprefix(f"{one.name}: 1 series, "))
        notes = tuple(map(redaction.text, notes))
        with threadpool_limits(1):  # tall, thin regressions are slower on several threads
            analysis = analyse(subject, transforms, entries, description, notes)
        record, page = record_of(analysis), render_diagnosis(analysis)
        text = json.dumps(record, indent=1, allow_nan=False) + "\n"
        (stage / RECORD).write_text(text, encoding="utf-8")
        (stage / PAGE).write_text(page, encoding="utf-8")
    if len(kept := sorted(folder.glob(f"{HISTORY}/*/{RECORD}"))) > earlier:
        say(f"The earlier diagnosis has moved to {kept[-1].parent}")
    say(f"Wrote {folder / PAGE} and {RECORD}")
    return Diagnosis(folder.absolute(), record, diagnosis_text(analysis), page)


def _as_source(source: Any) -> Any:
    """Plain values become a pandas Series. The config loader takes everything else."""
    if isinstance(source, str | Path | dict | pd.Series) or hasattr(source, "columns"):
        return source
    values = np.asarray(source, dtype=object)
    if values.ndim == 0 or values.size not in values.shape:
        raise InputError(
            f"cannot diagnose this {type(source).__name__} of shape {values.shape}. Give one row "
            "of numbers, a frame, a file or a built-in dataset's name."
        )
    return pd.Series(values.ravel()).infer_objects()


def _pick_dataset(config: Config, name: str | None) -> tuple[DatasetSpec, tuple[str, ...]]:
    specs = {spec.name: spec for spec in config.datasets}
    if name is None:
        first = config.datasets[0]
        note = f"Took the first of {len(specs)} datasets, '{first.name}'. --dataset picks another."
        return first, (note,) if len(specs) > 1 else ()
    if name not in specs:
        raise InputError(f"--dataset: there is no dataset '{name}'. {suggest(name, specs)}")
    return specs[name], ()


def _pick_series(spec: DatasetSpec, wanted: Any) -> Dataset:
    """A series named outright need not be among those that the config keeps."""
    if wanted is not None:
        spec = replace(spec, series=(), limit=None)
    dataset = load_dataset(spec)
    ids, notes = dataset.ids.tolist(), notes_for_one_series(dataset)
    if wanted is not None and str(wanted) not in ids:
        raise InputError(
            f"--series: dataset '{dataset.name}' has no series '{wanted}'. "
            f"{suggest(str(wanted), ids)}"
        )
    if wanted is None and len(ids) > 1:
        notes += (f"Took the first of {len(ids):,} series, '{ids[0]}'. --series picks another.",)
    place = 0 if wanted is None else ids.index(str(wanted))
    return replace(dataset.take(np.array([place])), notes=notes)


def _own_files(folder: Path) -> list[str]:
    def is_signed(name: str) -> bool:
        with (folder / name).open("rb") as file:
            return _SIGNATURES[name].encode() in file.read(_SIGNED_WITHIN)

    return [name for name in _SIGNATURES if (folder / name).is_file() and is_signed(name)]


def _repeats(folder: Path, stage: Path) -> bool:
    same, _, _ = filecmp.cmpfiles(folder, stage, _SIGNATURES, shallow=False)
    return len(same) == len(_SIGNATURES)
