"""A hash of Forebench's own source, by which caches and remote workers tell versions apart."""

from hashlib import blake2b
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def source_files(*patterns: str) -> list[Path]:
    """The files of the `bench` package that match any glob pattern, such as 'engine/**/*.py'."""
    found = {path for pattern in patterns for path in PACKAGE.glob(pattern)}
    return sorted(found, key=Path.as_posix)


def source_digest(*patterns: str) -> str:
    """A hash of the names and text of `source_files(*patterns)`.

    It is the same wherever the package is installed, whatever its line endings. The files are read
    at every call, since a notebook can outlive an upgrade.
    """
    hashed = blake2b(digest_size=16)
    for path in source_files(*patterns):
        name, text = path.relative_to(PACKAGE).as_posix(), path.read_text(encoding="utf-8")
        hashed.update(f"{name}\0{text}\0".encode())
    return hashed.hexdigest()
