"""A finished run's roster, made ready to fit again."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.config.load import load_config
from bench.config.plain import PYTHON_OBJECT, unpaired
from bench.core.arrays import Floats, Ints
from bench.core.errors import InputError, Location
from bench.core.results import Backtest
from bench.core.specs import Config
from bench.experiment.narration import Say
from bench.models.model import Model
from bench.models.roster import resolve
from bench.runs.store import StoredRun
from bench.scoring.combinations import resolve_combinations
from bench.scoring.combine import blend
from bench.scoring.metrics import resolve_metrics
from bench.scoring.selection import final_choices


class RevivedRoster:
    """Loads an entry only when it is needed, so that a lost plugin does not stop the others."""

    def __init__(self, run: StoredRun, config: Config | None, say: Say) -> None:
        self.config = config or _stored_config(run)
        self._say = say
        self._fingerprints = run.manifest["fingerprints"]
        self._specs = {spec.name: spec for spec in self.config.models}
        self._combinations = {c.name: c for c in resolve_combinations(self.config.models)}
        self._models: dict[str, Model] = {}

    def models_behind(self, name: str) -> tuple[Model, ...]:
        """The models to fit for an entry: itself, or those that it is made from."""
        if name not in self._combinations:
            return (self._model(name),)
        members = (m for member in self._combinations[name].of for m in self.models_behind(member))
        return tuple({model.name: model for model in members}.values())

    def assemble(
        self, name: str, fitted: dict[str, Floats], backtest: Backtest, series: Ints
    ) -> Floats:
        """An entry's forecasts for some series, from those of the models behind it."""
        if name not in self._combinations:
            return fitted[name]
        combination = self._combinations[name]
        members = np.stack([self.assemble(m, fitted, backtest, series) for m in combination.of])
        if combination.kind == "ensemble":
            return blend(combination, members)
        metric = resolve_metrics(self.config.metrics[:1], self.config.levels)[0]
        choices = final_choices(backtest, combination, metric)[series]
        return np.asarray(members[choices, np.arange(len(series))])

    def _model(self, name: str) -> Model:
        if name not in self._models:
            spec = self._specs[name]
            if isinstance(spec.model, str) and spec.model.startswith(PYTHON_OBJECT):
                raise InputError(
                    f"'{name}' was given as a Python object, which a run folder cannot hold. Call "
                    "forecast() on the Run that bench.run returned, or choose another --model."
                )
            model = self._models[name] = resolve(spec)
            if not model.builtin and model.identity != self._fingerprints[name]:
                self._say(f"The code of {name}, or a library, has changed since it was ranked.")
        return self._models[name]


def _stored_config(run: StoredRun) -> Config:
    """Plugins are sought where the config was: relative to the run, as it was named, and here."""
    config, places = load_config(unpaired(run.manifest["config"])), run.manifest["config_folder"]
    folders = [run.folder / places["relative"], Path(places["absolute"]), Path()]

    def base(reference: str) -> Path:
        place = reference.rpartition(":")[0]
        top = place.partition(".")[0]
        names = [place] if place.endswith(".py") else [top, f"{top}.py"]
        return next((f for f in folders if any((f / name).exists() for name in names)), folders[1])

    where = Location(str(run.folder))
    return replace(
        config,
        models=tuple(replace(m, base=base(m.model), where=where) for m in config.models),
        metrics=tuple(replace(m, base=base(m.metric), where=where) for m in config.metrics),
    )
