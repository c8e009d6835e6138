"""A model's identity: a hash of its settings, our own code and the installed libraries.

Files are read afresh at every call, since in a notebook they may change between two runs.
"""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from importlib.metadata import PackageNotFoundError, distribution, packages_distributions
from pathlib import Path
from typing import Any

from bench.core.source import source_digest

_OWN_CODE = ("core/*.py", "engine/**/*.py", "models/**/*.py", "data/fill.py")
_OWN_LIBRARIES = ("numpy-", "numba-", "scipy-", "scikit_learn-")
_ABSENT = (PackageNotFoundError, FileNotFoundError)  # the second for a half-removed package


def digest(*parts: Any) -> str:
    """A hash of plain values, such as text and numbers, whose `repr` is complete."""
    return blake2b(repr(parts).encode(), digest_size=16).hexdigest()


def files_digest(paths: Iterable[Path]) -> str:
    hashed = blake2b(digest_size=16)
    for path in paths:
        hashed.update(os.fsencode(path.name) + path.read_bytes())
    return hashed.hexdigest()


def builtin_identity(name: str, params: dict[str, Any]) -> str:
    versions = [info.name for info in _installed() if info.name.startswith(_OWN_LIBRARIES)]
    return digest(sys.version, source_digest(*_OWN_CODE), versions, name, sorted(params.items()))


def external_identity(*parts: Any) -> str:
    """A hash of `parts`, Python's version, our own calling code and every installed package.

    External code can reach any installed package through another, so all of them count.

    RECORD has the hash of each installed file, so a new build under an old version counts too.
    """
    installed = _installed()
    records = files_digest(info / "RECORD" for info in installed if (info / "RECORD").is_file())
    names = [info.name for info in installed]
    return digest(sys.version, source_digest(*_OWN_CODE), names, records, parts)


def packages_behind(modules: Iterable[str]) -> tuple[str, ...]:
    """The distributions that provide these top-level modules, and all that they require."""
    third_party = frozenset(modules) - sys.stdlib_module_names - {"bench"}
    return _packages_behind(third_party, tuple(_installed()))


def package_builds(packages: Iterable[str]) -> dict[str, str]:
    """Each distribution's version, or 'none', for comparing one machine with another.

    One that is pure Python also has a hash of its source, since a team's own package is often
    rebuilt under the same version. A compiled one's files differ between platforms.
    """
    builds = dict.fromkeys(packages, "none")
    for name in builds:
        with suppress(*_ABSENT):
            package = distribution(name)
            builds[name] = package.version
            if "Root-Is-Purelib: true" in (package.read_text("WHEEL") or ""):
                names = sorted(f for f in package.files or () if f.suffix == ".py")
                files = (Path(str(f.locate())) for f in names if ".." not in f.parts)
                builds[name] += f" (build {files_digest(filter(Path.is_file, files))[:8]})"
    return builds


@lru_cache(maxsize=64)
def _packages_behind(modules: frozenset[str], installed: tuple[Path, ...]) -> tuple[str, ...]:
    """Requirements with a marker are left out: a worker may run on another platform."""
    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name

    # Asking which distribution provides a module reads them all, and most share its name.
    pending = [*modules]
    if modules - {info.name.partition("-")[0].lower() for info in installed}:
        providers = packages_distributions()
        pending = [name for module in modules for name in providers.get(module, [module])]
    found: set[str] = set()
    while pending:
        name = canonicalize_name(pending.pop())
        if name not in found and name != "forebench":
            with suppress(*_ABSENT):
                required = map(Requirement, distribution(name).requires or ())
                found.add(name)
                pending += [each.name for each in required if each.marker is None]
    return tuple(sorted(found))


def _installed() -> list[Path]:
    """The metadata folder of each distribution, which is named for it and its version."""
    folders = [Path(entry) for entry in dict.fromkeys(sys.path) if os.access(entry, os.R_OK)]
    return [info for folder in folders for info in sorted(folder.glob("*-*.*-info"))]
