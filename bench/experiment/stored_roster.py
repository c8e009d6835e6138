"""A finished run's roster, made ready to fit again.

A run folder holds no absolute path and no secret. Folders are remembered on the machine that made
the run, and secrets are read from the config file again.
"""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.config.load import load_config
from bench.config.plain import PYTHON_OBJECT, unpaired
from bench.core.errors import InputError, Location
from bench.core.forecasts import Backtest
from bench.core.redaction import PLACEHOLDER, SECRET, Redaction, with_folders
from bench.core.specs import Config, MetricSpec, ModelSpec, is_imported
from bench.core.state import recall, remember
from bench.experiment.narration import Say
from bench.models.auto import with_members
from bench.models.combinations import Combination, resolve_combinations
from bench.models.model import Model
from bench.models.roster import resolve
from bench.runs.manifest import Manifest
from bench.runs.store import StoredRun
from bench.scoring.default_metrics import default_for_select
from bench.scoring.measures import Metric
from bench.scoring.metrics import resolve_metrics

_CONFIG_FOLDER = "config"


def remember_folders(manifest: Manifest, config: Config, redaction: Redaction) -> None:
    """Note on this machine where the config lies, and what the placeholders stand for."""
    folders = {_CONFIG_FOLDER: str(config.models[0].base.resolve()), **redaction.folders}
    remember("runs", _run_key(manifest), folders)


def _run_key(manifest: Manifest) -> str:
    return json.dumps([manifest["created"], manifest["results"], manifest["timings"]])


class StoredRoster:
    """Loads an entry only when it is needed, so that a lost plugin does not stop the others."""

    def __init__(self, run: StoredRun, config: Config | None, say: Say) -> None:
        """`config` is the run's own, if it is still in memory."""
        self._run, self._say, self._from_folder = run, say, config is None
        stored = run.manifest.get("unredacted_config", run.manifest["config"])
        self.config = config or load_config(unpaired(stored))
        self._specs = {spec.name: spec for spec in with_members(self.config.models)}
        self._combinations = {c.name: c for c in resolve_combinations(self.config.models)}
        self._models: dict[str, Model] = {}

        ways = run.manifest["config_folder"]
        self._original: dict[str, str] = recall("runs", _run_key(run.manifest)) or {}
        near = run.folder / ways["relative"] if "relative" in ways else None
        then = self._original.get(_CONFIG_FOLDER, ways.get("absolute"))
        self._folders = [Path(folder) for folder in (near, then, ".") if folder]
        """Where the config may be: relative to the run, where it was, and here."""

    def rests_on_imports(self, name: str) -> bool:
        """Whether the entry is imported, or is made from one that is, and so cannot be refitted."""
        members = self._combinations[name].of if name in self._combinations else ()
        return is_imported(self._specs[name]) or any(map(self.rests_on_imports, members))

    def parts_of(self, name: str) -> tuple[list[Model], list[Combination]]:
        """The models to fit for an entry, and the combinations to make of them, in order."""
        if name not in self._combinations:
            return [self._model(name)], []
        parts = [self.parts_of(member) for member in self._combinations[name].of]
        models = {model.name: model for models, _ in parts for model in models}
        combinations = dict.fromkeys(each for _, combinations in parts for each in combinations)
        return list(models.values()), [*combinations, self._combinations[name]]

    def select_metric(self, backtest: Backtest) -> Metric:
        """What a `select` entry chose by in this backtest."""
        if not self.config.metrics:
            return default_for_select(backtest.dataset, backtest.folds)
        return resolve_metrics([self.metric_spec(0)], self.config.levels, self.config.quantiles)[0]

    def metric_spec(self, position: int) -> MetricSpec:
        """An entry of the config's `metrics`, with a plugin's file located."""
        spec = self.config.metrics[position]
        if not self._from_folder:
            return spec
        reference = self._located(
            spec.metric, f"the metric '{self._run.manifest['metrics'][position]}'"
        )
        return replace(spec, metric=reference, base=self._base(reference), where=self._where)

    @property
    def _where(self) -> Location:
        return Location(str(self._run.folder))

    def _model(self, name: str) -> Model:
        if name not in self._models:
            # The future cannot leak, so a member of `auto` needs no shared cutoff here.
            spec, manifest = replace(self._specs[name], member_of=""), self._run.manifest
            model = self._models[name] = resolve(
                self._restored(spec) if self._from_folder else spec
            )
            comparable = not model.builtin and manifest["format"] > 1
            if comparable and model.identity != manifest["fingerprints"][name]:
                self._say(f"The code of {name}, or a library, has changed since it was ranked.")
        return self._models[name]

    def _restored(self, spec: ModelSpec) -> ModelSpec:
        """An entry of the stored config, with its paths and its secrets."""
        reference = self._located(spec.model, f"'{spec.name}'")
        params = {key: self._parameter(value, spec, (key,)) for key, value in spec.params.items()}
        base = self._base(reference)
        return replace(spec, model=reference, params=params, base=base, where=self._where)

    def _parameter(self, value: Any, spec: ModelSpec, keys: tuple[Any, ...]) -> Any:
        if isinstance(value, dict):
            return {key: self._parameter(item, spec, (*keys, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self._parameter(item, spec, (*keys, at)) for at, item in enumerate(value)]
        if not isinstance(value, str):
            return value
        return (
            self._secret(spec, keys) if SECRET in value else self._located(value, f"'{spec.name}'")
        )

    def _located(self, text: str, user: str) -> str:
        """A reference or a parameter, with real folders for its placeholders."""
        if text.startswith(PYTHON_OBJECT):
            raise InputError(
                f"{user} was given as a Python object, which a run folder cannot hold. Call "
                "forecast() on the Run that bench.run returned, or choose another --model."
            )
        text = with_folders(text, self._original, self._folders)
        if lost := PLACEHOLDER.search(text):
            raise InputError(
                f"{user} needs {lost[2] or 'a folder'}, whose absolute path a run folder does not "
                "hold. Forecast from the folder where that lies, or choose another --model."
            )
        return text

    def _secret(self, spec: ModelSpec, keys: tuple[Any, ...]) -> Any:
        """The value at this place in the entry's `params`, from the config file as it is now."""
        file = self._run.manifest["config_file"]
        for path in (folder / file for folder in self._folders if file):
            with suppress(InputError, LookupError, TypeError):
                value: Any = {each.name: each.params for each in load_config(path).models}[
                    spec.name
                ]
                for key in keys:
                    value = value[key]
                return value
        advice = (
            f"Forecast from the folder that holds {file}, with that entry still in it"
            if file
            else "Call forecast() on the Run that bench.run returned"
        )
        raise InputError(
            f"'{spec.name}' needs its parameter `{keys[0]}`, which looks like a secret, so the run "
            f"folder does not hold it. {advice}, or choose another --model."
        )

    def _base(self, reference: str) -> Path:
        """The first of the config's possible folders that holds a plugin or a model's weights."""
        place = reference.rpartition(":")[0]
        top = place.partition(".")[0]
        names = [place] if place.endswith(".py") else [top, f"{top}.py"]
        if reference.startswith("chronos:"):
            names = [reference.partition(":")[2].strip()]
        having = (folder for folder in self._folders if any((folder / n).exists() for n in names))
        return next(having, self._folders[0])
