"""`bench.run`. Its imports are light, so that a worker can start before the heavy ones."""

from contextlib import closing
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

from bench.config.load import load_config
from bench.core.errors import InputError
from bench.core.text import legal_name
from bench.experiment.narration import narrator
from bench.models.roster import slow_loads
from bench.runner.cache import DEFAULT_FOLDER
from bench.runner.jobs import Settings
from bench.runner.process import LocalPool

if TYPE_CHECKING:
    from bench.experiment.load import Run


def run(
    config: Any,
    *,
    out: str | Path | None = None,
    jobs: int | None = None,
    cache: bool = True,
    cache_dir: str | Path | None = None,
    report: bool = True,
    scheduler: Any = None,
    quiet: bool = False,
    force: bool = False,
    **keys: Any,
) -> "Run":
    """Backtest a roster and write its run folder, by default `results/<name>`.

    `config` is a YAML file, a dict with the same keys, a data file, a frame, or a built-in
    dataset's name. `keys` override the config's: top-level keys such as `models=[...]`, and
    dataset and split keys such as `horizon=6`, which apply to every dataset.
    `scheduler` is a Dask address or Client. With `force`, a file in the folder that Forebench did
    not write, and whose name the run needs, moves to the folder's history.
    """
    started = perf_counter()
    if jobs is not None and (not isinstance(jobs, int) or jobs < 1):
        raise InputError(f"`jobs` must be a whole number of at least 1, not {jobs!r}.")
    resolved = load_config(config, keys)
    folder = Path(out) if out is not None else Path("results", legal_name(resolved.name))
    pool = LocalPool(jobs)
    with closing(pool):
        if scheduler is None:
            pool.start(slow_loads(resolved.models))
        from bench.experiment.pipeline import run_config

        settings = Settings(
            levels=resolved.levels,
            quantiles=resolved.quantiles,
            seed=resolved.seed,
            timeout=resolved.timeout,
            cache_dir=Path(cache_dir or DEFAULT_FOLDER) if cache else None,
            scheduler=scheduler,
            say=narrator(quiet),
            progress=not quiet,
            pool=pool,
        )
        return run_config(resolved, settings, folder, report, force, started)
