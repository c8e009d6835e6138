"""Where the engine's machine code is kept, and the one-time compile. Does not import numba."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import cache
from hashlib import blake2b
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

from bench.core.errors import InputError
from bench.core.source import source_digest, source_files

_COMPILE = (
    "import gc, sys; gc.disable(); _, family, *sys.path = sys.argv; "
    "from bench.engine.compiled import load_family; load_family(family)"
)


@cache
def cache_folder(package: str) -> Path:
    """The folder for one package's kernels, named after all the source that they may inline.

    numba looks only at a function's own file, and would keep code built from an old callee.
    """
    family = package.rpartition(".")[2]
    patterns = "engine/*.py", f"engine/{family}/*.py"
    # numba also compiles again when a file is moved or touched, so that counts as a change too.
    stamps = [(path, path.stat().st_mtime_ns) for path in source_files(*patterns)]
    identity = repr((sys.version, version("numba"), source_digest(*patterns), stamps))
    return _writable_root() / f"{family}-{blake2b(identity.encode(), digest_size=8).hexdigest()}"


def _writable_root() -> Path:
    """The user's cache folder, or else a private one among the temporary files.

    numba will not even read a folder that it cannot write, and many containers have no home.
    """
    with suppress(OSError, RuntimeError):
        usual = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("forebench")).expanduser()
        usual.mkdir(parents=True, exist_ok=True)
        if os.access(usual, os.W_OK):
            return usual
    with suppress(OSError):
        user = os.getuid() if sys.platform != "win32" else 0
        spare = Path(tempfile.gettempdir(), f"forebench-{user}")
        spare.mkdir(mode=0o700, exist_ok=True)
        # What is in it will be run, so nobody else may have had a hand in it.
        if (found := spare.lstat()).st_uid == user and not found.st_mode & 0o077:
            return spare
    raise InputError("There is nowhere to keep compiled code. Set NUMBA_CACHE_DIR to a folder.")


def load_family(family: str) -> None:
    """Load a family's kernels into this process, compiling any that are not on disk."""
    import_module(f"bench.engine.{family}").warm_up()


def is_compiled(family: str) -> bool:
    """Whether all of a family's kernels are on disk.

    A truncated file is removed, since numba would fail on it at every later run.
    """
    marker = _marker(family)
    for file in marker.parent.glob("*/*.nb[ci]"):
        with suppress(OSError):
            if not file.read_bytes().endswith(pickle.STOP):
                marker.unlink(missing_ok=True)
                file.unlink()
    return marker.exists()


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
            # If this failed, each worker tries for itself, and its fits say why.
            if compiler.wait() == 0:
                with suppress(OSError):
                    _marker(family).touch()


def _marker(family: str) -> Path:
    return cache_folder(f"bench.engine.{family}") / "complete"
