"""What a cached fit depends on besides its task: our own code, and the installed libraries.

Nothing here is remembered between calls: in a notebook, either may change between two runs.
"""

import os
import sys
from hashlib import blake2b
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parents[1]
_OWN_CODE = ("core/*.py", "engine/*.py", "engine/*/*.py", "models/*.py", "data/fill.py")
_OWN_LIBRARIES = ("numpy-", "numba-", "scipy-")


def digest(*parts: Any) -> str:
    """A hash of plain values, whose `repr` says all that there is to say of them."""
    return blake2b(repr(parts).encode(), digest_size=16).hexdigest()


def builtin_fingerprint(name: str, params: dict[str, Any]) -> str:
    versions = [info.name for info in _installed() if info.name.startswith(_OWN_LIBRARIES)]
    return digest(_own_code(), versions, name, sorted(params.items()))


def foreign_fingerprint(*parts: Any) -> str:
    """Foreign code can reach any installed package through another, so all of them count.

    RECORD has the hash of each installed file, so a new build under an old version counts too.
    """
    installed = _installed()
    records = [info / "RECORD" for info in installed if (info / "RECORD").is_file()]
    return digest(_own_code(), [info.name for info in installed], hash_files(records), parts)


def hash_files(paths: list[Path]) -> str:
    hashed = blake2b()
    for path in paths:
        hashed.update(path.name.encode() + path.read_bytes())
    return hashed.hexdigest()


def _own_code() -> tuple[str, str]:
    sources = [path for pattern in _OWN_CODE for path in sorted(_PACKAGE.glob(pattern))]
    return sys.version, hash_files(sources)


def _installed() -> list[Path]:
    """The metadata folder of each distribution, which is named for it and its version."""
    folders = [Path(entry) for entry in dict.fromkeys(sys.path) if os.access(entry, os.R_OK)]
    return [info for folder in folders for info in sorted(folder.glob("*-*.*-info"))]
