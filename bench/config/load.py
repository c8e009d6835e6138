"""From whatever the user names (a YAML file, a data file, a built-in, a dict) to a Config."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bench.config.roster import model_specs
from bench.config.schema import validate
from bench.config.yaml_file import read_yaml
from bench.core.errors import InputError, KeyPath, Location, suggest
from bench.core.keys import keys_of
from bench.core.specs import (
    DEFAULT_CANDIDATES,
    IMPORTED,
    Config,
    DatasetSpec,
    MetricSpec,
    ModelSpec,
    SplitSpec,
    file_stem,
    imported_name,
)

Keys = dict[str, Any]
_NOT_IN_A_FOLDER_NAME = re.compile(r"[/\\\x00-\x1f]|^\.+$")


def is_yaml(source: Any) -> bool:
    return isinstance(source, str | Path) and Path(source).suffix.lower() in (".yaml", ".yml")


def load_config(source: Any, keys: Keys | None = None, *, top_level: bool = True) -> Config:
    """The config that `source` stands for, with `keys` in place of its own.

    `keys` are flags or keyword arguments: dataset and split keys, which apply to every dataset,
    and, if `top_level`, the keys at the top of a config. A key that is None was not given.
    """
    given = _Overrides.of(keys or {}, top_level)
    raw, where = _raw_config(source)
    base = Path(source).parent if is_yaml(source) else Path()
    top = validate(Config, raw, where)
    datasets = _datasets(top["datasets"], top.pop("split", {}), given, base, where)

    if _NOT_IN_A_FOLDER_NAME.search(top.get("name", "")):
        raise where.at("name").error(
            f"`name` names a folder, so it cannot be {top['name']!r}. Use --out for another place."
        )
    if is_yaml(source):
        top.setdefault("name", Path(source).stem.encode(errors="replace").decode())
    top.setdefault("name", _NOT_IN_A_FOLDER_NAME.sub("_", datasets[0].name))

    def origin_of(key: str) -> tuple[Path, Location]:
        """The folder that the key's paths start from, and its place for messages."""
        return (Path(), Location(path=(key,))) if key in given.top else (base, where.at(key))

    models = model_specs(top.get("models", DEFAULT_CANDIDATES), base, where.at("models"))
    if "models" in given.top:
        stated = models if "models" in top else ()
        models = model_specs(given.top["models"], *origin_of("models"), stated)
    top |= given.top
    if "models" not in top:
        models = tuple(replace(m, is_candidate=m.name != top.get("baseline")) for m in models)
    models += _imported(given.forecasts, models)
    metrics_base, metrics_at = origin_of("metrics")
    top["metrics"] = tuple(
        MetricSpec(metric, metrics_base, metrics_at.at(index))
        for index, metric in enumerate(top.get("metrics", ()))
    )
    top["baseline"] = _baseline(top.get("baseline"), models, origin_of("baseline")[1])
    top |= {"datasets": datasets, "models": models}
    return Config(**top)


@dataclass(frozen=True)
class _Overrides:
    """Flags or keyword arguments, checked, and sorted by the section of a config that has them."""

    top: Keys
    split: Keys
    dataset: Keys
    forecasts: Any

    @staticmethod
    def of(keys: Keys, top_level: bool) -> "_Overrides":
        # `name` is a dataset key too, and that is what it means here.
        at_top = [key for key in keys_of(Config) if key not in ("name", "datasets", "split")]
        known = [*keys_of(SplitSpec), *keys_of(DatasetSpec)]
        known += [*at_top, "forecasts"] if top_level else []
        rest = {key: value for key, value in keys.items() if value is not None}
        if unknown := [key for key in rest if key not in known]:
            raise InputError(f"unknown key '{unknown[0]}'. {suggest(unknown[0], known)}")

        forecasts = rest.pop("forecasts", ())
        top = {key: rest.pop(key) for key in at_top if key in rest}
        split = validate(SplitSpec, rest.pop("split", {}), Location(path=("split",)))
        split |= {key: rest.pop(key) for key in keys_of(SplitSpec) if key in rest}
        return _Overrides(
            validate(Config, top, Location(), whole=False),
            validate(SplitSpec, split, Location()),
            validate(DatasetSpec, rest, Location()),
            forecasts,
        )


def _imported(sources: Any, roster: tuple[ModelSpec, ...]) -> tuple[ModelSpec, ...]:
    """An imported entry for each file or frame that `--forecasts` names."""
    if not isinstance(sources, list | tuple):
        sources = (sources,)
    taken, specs = {spec.name for spec in roster}, []
    for source in sources:
        name = imported_name(source)
        while name in taken:
            name = f"{IMPORTED}_{name}"
        taken.add(name)
        params = {"path": str(source)} if isinstance(source, str | Path) else {"frame": source}
        specs.append(ModelSpec(name, IMPORTED, params, where=Location(path=("forecasts",))))
    return tuple(specs)


def _raw_config(source: Any) -> tuple[Any, Location]:
    if is_yaml(source):
        return read_yaml(Path(source))
    if isinstance(source, dict):
        return source, Location()
    if isinstance(source, str | Path):
        return {"datasets": [_file_or_builtin(source)]}, Location(str(source))
    return {"datasets": [{"frame": source}]}, Location("the frame")


def _file_or_builtin(source: str | Path) -> dict[str, Any]:
    """The dataset entry that a command's argument stands for."""
    try:
        is_folder = Path(source).is_dir()
        is_data = Path(source).is_file() or _is_parquet_folder(Path(source))
    except OSError as error:
        raise InputError(f"{source}: cannot read it: {error.strerror}.") from None
    if is_folder and not is_data and not str(source).isidentifier():
        raise InputError(f"'{source}' is a folder. Name a config or a data file.")
    if isinstance(source, str) and source.isidentifier() and not is_data:
        return {"name": source}
    return {"path": str(source)}


def _is_parquet_folder(path: Path) -> bool:
    """Whether the path is a folder of Parquet data.

    A run folder has Parquet files too, and may be named after a built-in dataset.
    """
    try:
        return any(path.rglob("*.parquet")) and not any(path.rglob("run.json"))
    except OSError:
        return False


def _datasets(
    entries: Sequence[Any], shared_split: Keys, given: _Overrides, base: Path, where: Location
) -> tuple[DatasetSpec, ...]:
    validate(SplitSpec, shared_split, where.at("split"))
    by_name: dict[str, DatasetSpec] = {}
    for index, entry in enumerate(entries):
        spec = _dataset_spec(entry, shared_split, given, base, where.at("datasets", index))
        if by_name.setdefault(spec.name, spec) is not spec:
            raise spec.where.error(
                f"two datasets are named '{spec.name}'. Give each its own `name`."
            )
    return tuple(by_name.values())


def _dataset_spec(
    entry: Any, shared_split: Keys, given: _Overrides, base: Path, where: Location
) -> DatasetSpec:
    if isinstance(entry, str | Path):
        is_name = not Path(entry).suffix and not _is_parquet_folder(base / entry)
        entry = {"name" if is_name else "path": entry}
    elif hasattr(entry, "shape"):
        entry = {"frame": entry}
    keys = validate(DatasetSpec, entry, where) | given.dataset
    if "path" in keys and "frame" in keys:
        raise where.error("a dataset has `path` or `frame`, not both. Remove one.")
    if keys.keys().isdisjoint({"name", "path", "frame"}):
        raise where.error("this dataset has no source. Give a `path`, or a built-in's `name`.")
    for key in keys.keys() & {"path", "test_path"}:
        keys[key] = (Path() if key in given.dataset else base) / _at_home(keys[key])
    if "name" not in keys:
        keys["name"] = file_stem(keys["path"]) if "path" in keys else "data"
    own_split = keys.pop("split", {})
    validate(SplitSpec, own_split, where.at("split"))
    layers = {("split",): shared_split, (*where.path, "split"): own_split, (): given.split}
    return DatasetSpec(**keys, split=_split_spec(layers, where), where=where)


def _at_home(text: str) -> Path:
    """The path with a leading `~` expanded.

    A `~` that is no user's home, as in Excel's `~$sales.xlsx`, is part of the name.
    """
    try:
        return Path(text).expanduser()
    except RuntimeError:
        return Path(text)


def _split_spec(layers: dict[KeyPath, Keys], dataset: Location) -> SplitSpec:
    """A dataset's split, from the `split` sections that bear on it, each under its key path.

    Later layers override earlier ones key by key, and each key keeps the line that set it.
    """
    merged: Keys = {}
    lines: dict[KeyPath, int] = {}
    if dataset.path in dataset.lines:
        lines[("split",)] = dataset.lines[dataset.path]
    for path, layer in layers.items():
        layer = {key: value for key, value in layer.items() if value is not None}
        counted = layer.keys() & {"origins", "step"}
        if "cutoffs" in layer and counted:
            raise replace(dataset, path=(*path, "cutoffs")).error(
                f"`cutoffs` takes the place of `{min(counted)}`. Remove one of them."
            )
        # Stated cutoffs and counted origins are two ways to place the folds, and the later wins.
        if "cutoffs" in layer:
            merged.pop("origins", None)
            merged.pop("step", None)
        elif counted:
            merged.pop("cutoffs", None)
        merged |= layer
        for keys in [(), *((key,) for key in layer)]:
            if (*path, *keys) in dataset.lines:
                lines[("split", *keys)] = dataset.lines[(*path, *keys)]
    where = Location(dataset.file, lines, ("split",))
    return SplitSpec(**validate(SplitSpec, merged, where), where=where)


def _baseline(chosen: str | None, models: tuple[ModelSpec, ...], where: Location) -> str:
    names = [model.name for model in models]
    if chosen is None:
        seasonal = [
            m.name for m in models if isinstance(m.model, str) and m.model == "seasonal_naive"
        ]
        return "seasonal_naive" if "seasonal_naive" in names else (seasonal or names)[0]
    if chosen not in names:
        raise where.error(
            f"the baseline '{chosen}' is not on the roster. {suggest(chosen, names)} "
            "Add it, or name another with `baseline` or --baseline."
        )
    return chosen
