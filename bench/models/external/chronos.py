"""`chronos:NAME`: pretrained weights, run by the chronos-forecasting package.

The driver only fetches and checks the files. PyTorch, which takes seconds to import, is left to
the workers, and each of them loads the weights once.
"""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Gt
from pydantic import StringConstraints

from bench.core.arrays import Floats
from bench.core.contract import Forecast, Panel, Task
from bench.core.demand import has_intermittent_demand
from bench.core.errors import FitError, InputError, Location
from bench.core.specs import ModelSpec
from bench.core.text import listed
from bench.core.tracebacks import describe_error
from bench.models.external.answers import as_forecasts
from bench.models.identity import external_identity, files_digest, packages_behind
from bench.models.model import Model, PanelForecaster
from bench.models.params import checked_params, parameters_of

MEAN_QUANTILES = tuple(step / 20 for step in range(1, 20))
"""Most of the models give quantiles only. The average of these stands for their mean."""
CPU_BATCH, ACCELERATOR_BATCH = 32, 256
"""A CPU is no faster on larger batches, which need more padding and more memory."""
_UNIVARIATE = ("ChronosPipeline", "ChronosBoltPipeline")
"""The pipelines that take no regressors. All later ones do."""
_ADAPTER_CONFIG = "adapter_config.json"


@dataclass(frozen=True)
class Options:
    """An entry's `params`."""

    device: Annotated[str, StringConstraints(pattern=r"^(cpu|cuda|mps|xpu)(:\d+)?$")] = "cpu"
    dtype: Literal["float32", "bfloat16", "float16"] = "float32"
    context_length: Annotated[int, Gt(0)] | None = None
    """How many of the latest values the model sees. By default, as many as it can."""
    point: Literal["auto", "median", "mean"] = "auto"
    """`auto` is the median but on intermittent data, where that is mostly zero."""
    batch_size: Annotated[int, Gt(0)] | None = None
    """In rows: one for each series, and one more for each of its regressors."""
    cross_learning: bool = False
    """Whether the series of a batch inform each other's forecasts."""
    revision: str | None = None
    """A branch, tag or commit on the hub."""


@dataclass(frozen=True)
class Weights:
    """One exact version of a model's files."""

    source: str
    """A name on the hub, or an absolute folder."""
    revision: str
    """The commit on the hub, or a hash of the folder's files."""
    on_hub: bool

    def folder(self) -> Path:
        """Where they lie on this machine, which may have to download them."""
        if self.on_hub:
            return _download(self.source, self.revision)
        if _folder_digest(Path(self.source)) != self.revision:
            raise FitError(
                f"The weights in {Path(self.source).name} are missing on this worker, or are not "
                "those with which the run began. Give every worker the same folder."
            )
        return Path(self.source)


def resolve_chronos(spec: ModelSpec) -> Model:
    name, where = spec.model.partition(":")[2].strip(), spec.where.at("model")
    options = Options(**checked_params("chronos", parameters_of(Options), spec.params, spec.where))
    if not name:
        raise where.error(
            "write 'chronos:' and a name or a folder, as in chronos:amazon/chronos-2."
        )
    if not all(map(find_spec, ("chronos", "torch", "transformers"))):
        raise where.error(
            f"{spec.model} needs the extra `chronos`, which installs PyTorch. In Forebench's "
            'folder, run: pip install ".[chronos]"'
        )
    weights, folder = _find_weights(name, spec.base, options.revision, where)
    takes_regressors = _pipeline_class(folder, name, where) not in _UNIVARIATE
    _check_tensors(folder, name, where)
    if options.cross_learning and not takes_regressors:
        raise spec.where.at("params", "cross_learning").error(
            f"{name} forecasts each series alone. Remove `cross_learning`."
        )
    note = f"{spec.name} is pretrained. If this data is public, it may have been trained on it."
    return Model(
        spec.name,
        partial(_load, weights, options),
        external_identity("chronos", weights.revision, replace(options, revision=None)),
        cacheable=not (folder / _ADAPTER_CONFIG).exists(),  # its base model has no fixed revision
        packages=packages_behind(["chronos"]),
        uses_regressors=takes_regressors,
        uses_past_regressors=takes_regressors,
        panel=True,
        pools_series=options.cross_learning,
        notes=(note,),
    )


# In the driver: finding and checking the files.


def _find_weights(
    name: str, base: Path, revision: str | None, where: Location
) -> tuple[Weights, Path]:
    """A folder beside the config comes before a name on the hub."""
    folder = (base / Path(name).expanduser()).resolve()
    if folder.is_dir():
        if revision:
            raise where.error(f"{name} is a folder, which has no `revision`. Remove that.")
        return Weights(str(folder), _folder_digest(folder), on_hub=False), folder
    if name.startswith((".", "~")) or Path(name).is_absolute():
        raise where.error(f"there is no folder {folder}. The path is relative to the config.")
    try:
        # The settings first, so that gigabytes of some other model are not fetched in vain.
        _pipeline_class(_download(name, revision, "*config.json"), name, where)
        folder = _download(name, revision)
    except InputError:
        raise
    except Exception as error:
        cause = describe_error(error).partition("\n")[0]
        raise where.error(
            f"'{name}' is not a folder beside the config, and cannot be had from the Hugging Face "
            f"hub. Check the name and the connection, or give a folder. The cause: {cause}"
        ) from None
    return Weights(name, folder.name, on_hub=True), folder


def _download(name: str, revision: str | None, pattern: str | None = None) -> Path:
    """The hub's files in its local cache, which serves offline. The folder is named by commit."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    with disable_progress_bars():
        return Path(snapshot_download(name, revision=revision, allow_patterns=pattern))


def _folder_digest(folder: Path) -> str:
    return files_digest(sorted(filter(Path.is_file, folder.glob("[!.]*"))))


def _pipeline_class(folder: Path, name: str, where: Location) -> str:
    """The name of the package's class for these files. Refuses those of any other model."""
    if (folder / _ADAPTER_CONFIG).exists():
        if not find_spec("peft"):
            raise where.error(f"{name} is a fine-tuned adapter. For those, run: pip install peft")
        return "Chronos2Pipeline"
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError):
        config = {}
    if "chronos_config" not in config and "chronos_pipeline_class" not in config:
        raise where.error(
            f"{name} is not a Chronos model: it has no config.json of one. Give the folder that "
            "`save_pretrained` wrote, or a name such as amazon/chronos-2."
        )
    return str(config.get("chronos_pipeline_class", "ChronosPipeline"))


def _check_tensors(folder: Path, name: str, where: Location) -> None:
    """Refuse weights that are absent or cut short. Only their headers are read."""
    from safetensors import SafetensorError, safe_open

    if not any(folder.glob("*.safetensors")) and not any(folder.glob("*.bin")):
        raise where.error(f"{name} has no weights, such as model.safetensors. Fetch it again.")
    for file in folder.glob("*.safetensors"):
        try:
            safe_open(file, "numpy")
        except SafetensorError:
            raise where.error(f"{file.name} of {name} is damaged. Fetch it again.") from None


# In a worker: forecasting.


def _load(weights: Weights, options: Options) -> PanelForecaster:
    return partial(_forecast, _pipeline(weights, options.device, options.dtype), options)


@lru_cache(maxsize=2)
def _pipeline(weights: Weights, device: str, dtype: str) -> Any:
    import torch
    from chronos import BaseChronosPipeline, Chronos2Pipeline

    torch.set_num_threads(1)  # more would add in another order, and change the last digits
    folder = weights.folder()
    kind = Chronos2Pipeline if (folder / _ADAPTER_CONFIG).exists() else BaseChronosPipeline
    return kind.from_pretrained(str(folder), device_map=device, dtype=getattr(torch, dtype))


def _forecast(pipeline: Any, options: Options, panel: Panel) -> Sequence[Forecast | FitError]:
    point = options.point
    if point == "auto":
        point = "mean" if has_intermittent_demand(panel.tasks) else "median"
    # Beyond the quantiles that a model was trained on, the package repeats its outermost ones.
    trained = getattr(pipeline, "quantiles", (0, 1))
    given = [q for q in panel.quantiles if min(trained) <= q <= max(trained)]
    averaged = [q for q in MEAN_QUANTILES if min(trained) <= q <= max(trained)]
    central = averaged if point == "mean" else [0.5]
    asked = sorted({*given, *central})
    values = _predict_in_batches(pipeline, options, panel, asked)

    quantiles = np.full((len(panel.ids), len(panel.quantiles), panel.horizon), np.nan)
    quantiles[:, np.isin(panel.quantiles, given)] = values[:, np.isin(asked, given)]
    notes: tuple[str, ...] = ()
    if beyond := [f"{q:g}" for q in panel.quantiles if q not in given]:
        span = f"{min(trained):g} to {max(trained):g}"
        notes = (f"It gives quantiles from {span} only, so none for {listed(beyond)}.",)
    names = (*panel.tasks[0].regressor_names, *panel.tasks[0].past_regressor_names)
    spec = f"{type(pipeline).__name__.removesuffix('Pipeline')} {point}"
    answer = Forecast(
        values[:, np.isin(asked, central)].mean(axis=1),
        quantiles=quantiles,
        spec=spec + (f" with {', '.join(names)}" if names else ""),
        notes=notes,
    )
    return as_forecasts(answer, panel)


def _predict_in_batches(
    pipeline: Any, options: Options, panel: Panel, quantiles: list[float]
) -> Floats:
    """(series, quantiles, steps).

    The series are sorted by length, since a batch is padded to its longest. The batches do not
    depend on the number of threads, and so neither does the result.
    """
    import torch

    first, on_cpu = panel.tasks[0], options.device == "cpu"
    longest: int = pipeline.model_context_length
    context = min(options.context_length or longest, longest)
    rows = 1 + len(first.regressor_names) + len(first.past_regressor_names)
    size = max((options.batch_size or (CPU_BATCH if on_cpu else ACCELERATOR_BATCH)) // rows, 1)
    order = np.argsort([-min(len(task.y), context) for task in panel.tasks], kind="stable")
    values = np.empty((len(order), len(quantiles), panel.horizon))

    def predict(start: int) -> None:
        batch = order[start : start + size]
        tasks = [panel.tasks[at] for at in batch]
        if type(pipeline).__name__ in _UNIVARIATE:
            inputs, keywords = [torch.tensor(task.y[-context:]) for task in tasks], {}
        else:
            inputs = [_with_regressors(task, context) for task in tasks]
            keywords = {"batch_size": size * rows, "cross_learning": options.cross_learning}
        with torch.inference_mode():
            found, _ = pipeline.predict_quantiles(inputs, panel.horizon, quantiles, **keywords)
        for at, series in zip(batch, found, strict=True):
            values[at] = series.reshape(panel.horizon, -1).T.double().numpy()

    # The first Chronos draws samples from PyTorch's one generator, so its batches take turns.
    torch.manual_seed(panel.seed)
    in_parallel = on_cpu and hasattr(pipeline, "quantiles")
    with ThreadPoolExecutor(panel.cores if in_parallel else 1) as threads:
        list(threads.map(predict, range(0, len(order), size)))
    return values


def _with_regressors(task: Task, context: int) -> dict[str, Any]:
    """A series' last `context` values, and its regressors by name, as the package takes them."""

    def columns(names: tuple[str, ...], table: Any, rows: slice) -> dict[str, Any]:
        found = {name: table[rows, at].copy() for at, name in enumerate(names)}
        for name in found.keys() & task.categories:  # the package knows a category by its text
            found[name] = np.array(task.categories[name])[found[name].astype(np.int64)]
        return found

    recent = slice(-context, None)
    return {
        "target": task.y[recent].copy(),
        "past_covariates": columns(task.regressor_names, task.regressors, recent)
        | columns(task.past_regressor_names, task.past_regressors, recent),
        "future_covariates": columns(task.regressor_names, task.future_regressors, slice(None)),
    }
