"""Where the engine's machine code is kept, and the one-time compile. Does not import numba."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import cache
from hashlib import blake2b
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

_ENGINE = Path(__file__).parent
_COMPILE = (
    "import gc, sys; gc.disable(); _, family, *sys.path = sys.argv; "
    "from bench.engine.compiled import load_family; load_family(family)"
)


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


def is_compiled(family: str) -> bool:
    return _marker(family).exists()


def ensure_compiled(families: Iterable[str], say: Callable[[str], None]) -> None:
    """Compile once, before workers start, so that they do not each do it.

    Each family gets a process: they share the cores, and the compiler cannot swallow a Ctrl-C.
    """
    missing = [family for family in sorted(families) if not is_compiled(family)]
    if not missing:
        return
    names = " and ".join(map(str.upper, missing))
    say(f"Compiling {names} for this machine. This happens once, and takes up to half a minute.")
    with ExitStack() as stack:
        compilers = {}
        for family in missing:
            command = [sys.executable, "-c", _COMPILE, family, *map(str, sys.path)]
            compilers[family] = subprocess.Popen(command, stderr=subprocess.DEVNULL)
            stack.enter_context(compilers[family])
            stack.callback(compilers[family].kill)
        for family, compiler in compilers.items():
            # If this failed, or numba had to keep its code elsewhere, each worker tries for itself.
            if compiler.wait() == 0:
                with suppress(OSError):
                    _marker(family).touch()


def _marker(family: str) -> Path:
    return cache_folder(f"bench.engine.{family}") / "complete"
