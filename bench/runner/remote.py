"""What runs inside a Dask worker: each of its threads hands batches to a watched child process.

Dask cannot stop a running task, and a crash would take the whole Dask worker with it.
"""

import sys
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from bench.core.errors import InputError
from bench.core.version import __version__
from bench.runner.batch import Batch, Outcomes
from bench.runner.child import Child

IDLE_SECONDS = 30.0
"""A child with nothing to do ends after this long, since a killed driver cannot end it."""
_NUMERICS = ("numpy", "numba", "scipy")
_FITTING_CODE = ("core", "engine", "models", "runner", "data/fill.py")

_lock = threading.Lock()
_children: defaultdict[str, dict[int, Child]] = defaultdict(dict)
_ended: set[str] = set()


@dataclass(frozen=True)
class Request:
    run: str
    key: str
    versions: dict[str, str]
    batch: Batch
    numbers: tuple[int, ...]


def run_batch(request: Request, *models: bytes) -> Outcomes:
    from distributed import get_worker

    worker = get_worker()
    if request.run not in _children:  # It may have joined since the driver checked.
        check_versions(worker.address, versions(request.versions), request.versions)
    with _lock:
        if request.run in _ended:
            raise InputError("The run was stopped.")
        child = _children[request.run].setdefault(threading.get_ident(), Child(IDLE_SECONDS))

    def release(position: int) -> None:
        if position < len(request.batch):
            worker.log_event(request.run, (request.key, position))

    return child.run(request.batch, dict(zip(request.numbers, models, strict=True)), release)


def end_run(run: str) -> None:
    with _lock:
        _ended.add(run)
        children = _children.pop(run, {}).values()
    for child in children:
        child.close()
    for child in children:
        child.join()


def versions(libraries: Iterable[str]) -> dict[str, str]:
    """All that must be equal on driver and worker: a fit is cached under the driver's versions."""
    own = {
        "forebench": f"{__version__} (source {_source_digest()})",
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}",
    }
    return own | {name: _installed(name) for name in (*_NUMERICS, *libraries) if name not in own}


def check_versions(address: str, theirs: Mapping[str, str], ours: Mapping[str, str]) -> None:
    for name, wanted in ours.items():
        if theirs.get(name) != wanted:
            raise InputError(
                f"The Dask worker at {address} has {name} version {theirs.get(name)}, but this "
                f"machine has {wanted}. Install the same version on every worker, and restart them."
            )


def _installed(library: str) -> str:
    try:
        return version(library)
    except PackageNotFoundError:
        return "none"


def _source_digest() -> str:
    """Two checkouts can differ under one version number."""
    package, hashed = Path(__file__).parent.parent, sha256()
    for part in (package / name for name in _FITTING_CODE):
        for source in sorted(part.rglob("*.py")) if part.is_dir() else [part]:
            hashed.update(source.read_text(encoding="utf-8").encode())
    return hashed.hexdigest()[:8]
