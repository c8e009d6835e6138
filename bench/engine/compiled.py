"""Where the engine's machine code is kept, and the one-time compile. Does not import numba."""

import os
import sys
from collections.abc import Callable, Iterable
from functools import cache
from hashlib import blake2b
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

_ENGINE = Path(__file__).parent


@cache
def cache_folder(package: str) -> Path:
    """The folder for one package's kernels, named after all the source that they may inline.

    numba looks only at a function's own file, and would keep code built from an old callee.
    """
    own = _ENGINE.joinpath(*package.split(".")[2:])
    stamp = blake2b(f"{sys.version} {version('numba')}".encode(), digest_size=8)
    for source in sorted({*_ENGINE.glob("*.py"), *own.glob("*.py")}):
        stamp.update(f"{source} {source.stat().st_mtime_ns}".encode() + source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("forebench")
    return Path(root) / f"{own.name}-{stamp.hexdigest()}"


def load_family(family: str) -> None:
    """Load a family's kernels into this process, compiling any that are not on disk."""
    import_module(f"bench.engine.{family}.warmup").warm_up()


def ensure_compiled(families: Iterable[str], say: Callable[[str], None]) -> None:
    """Compile once, before workers start, so that they do not each do it."""
    markers = {family: cache_folder(f"bench.engine.{family}") / "complete" for family in families}
    for family, marker in sorted(markers.items()):
        if not marker.exists():
            say(f"Compiling the {family.upper()} engine for this machine. This happens once.")
            load_family(family)
            if marker.parent.is_dir():  # numba keeps its code elsewhere if this is read-only
                marker.touch()
