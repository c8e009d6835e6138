"""The cache of fits: one SQLite file, written by the driver alone.

A row is a chunk: the fits of one model that one batch finished, as plain numbers and JSON. A row
for each fit would cost more than a baseline model's fit does.
"""

import json
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

import numpy as np

from bench.core.arrays import Ints
from bench.core.errors import InputError
from bench.core.forecasts import FIT_STATISTICS, Forecasts, Status
from bench.runner.keys import KEY_BYTES, Keys, as_keys

Result = TypeVar("Result")

DEFAULT_FOLDER = Path(".forebench-cache")
DATABASE = "forebench-fits.sqlite"
SET_ASIDE = f"{DATABASE}.damaged"
_JOURNALS = (f"{DATABASE}-wal", f"{DATABASE}-shm", f"{DATABASE}-journal")
_OWN_FILES = (DATABASE, SET_ASIDE, *_JOURNALS)
NO_CHUNK = -1
LOCK_PATIENCE_SECONDS = 120
_KEYS_AT_ONCE = 200_000
_NUMBERS = ("seconds", *FIT_STATISTICS, "point", "quantiles")

# No fsync: a killed process loses nothing by that, and the checksums catch what a power cut does.
_SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS fit_chunks (
    id INTEGER PRIMARY KEY, namespace BLOB, checksum INTEGER, keys BLOB, texts BLOB, numbers BLOB
);
CREATE INDEX IF NOT EXISTS namespaces ON fit_chunks (namespace);
PRAGMA user_version = 2;
"""
# SQLite quotes a damaged schema in its message, which then need not be UTF-8.
_FAULTS = (sqlite3.DatabaseError, UnicodeDecodeError)
_BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL)
_UNWRITABLE = (
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_PERM,
)


class Cache:
    """Opening it writes to it, so a read-only folder is found before any fit."""

    def __init__(self, folder: Path, say: Callable[[str], None]) -> None:
        self._folder, self._say = Path(folder), say
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None
        self._attempt(lambda _: None)

    def has(self, namespace: bytes) -> bool:
        query = "SELECT 1 FROM fit_chunks WHERE namespace = ? LIMIT 1"
        return self._attempt(lambda db: bool(db.execute(query, (namespace,)).fetchall()))

    def locate(self, namespace: bytes, keys: Keys) -> Ints:
        """The newest chunk that seems to hold each key, or NO_CHUNK. `load` makes sure."""
        wanted, inverse = np.unique(keys[:, 0], return_inverse=True)

        def scan(db: sqlite3.Connection) -> Ints:
            found = np.full(len(wanted), NO_CHUNK)
            for chunks, stored in _stored_keys(db, namespace):
                at = np.searchsorted(wanted, stored[:, 0]) % len(wanted)
                hit = wanted[at] == stored[:, 0]
                np.maximum.at(found, at[hit], chunks[hit])
            return found[inverse]

        return self._attempt(scan)

    def load(
        self, namespace: bytes, chunk: int, keys: Keys, like: Forecasts
    ) -> tuple[Ints, Forecasts] | None:
        """Which of these keys the chunk holds, and their fits, in the shapes of `like`."""

        def read(db: sqlite3.Connection) -> tuple[Keys, Forecasts] | None:
            query = (
                "SELECT checksum, keys, texts, numbers FROM fit_chunks WHERE id=? AND namespace=?"
            )
            rows = db.execute(query, (chunk, namespace)).fetchall()
            return _unpack(like, namespace, *rows[0]) if rows else None

        if not (found := self._attempt(read)):
            return None
        stored, forecasts = found
        order = np.argsort(stored[:, 0])
        rows = order[np.searchsorted(stored[order, 0], keys[:, 0]) % len(order)]
        held = np.flatnonzero((stored[rows] == keys).all(axis=1))
        return held, forecasts[rows[held]]

    def store(self, namespace: bytes, keys: Keys, forecasts: Forecasts) -> None:
        """Add a chunk. Every one of these fits has to have worked."""
        blobs = _pack(keys, forecasts)
        row = (namespace, _checksum(namespace, *blobs), *blobs)
        insert = "INSERT INTO fit_chunks VALUES (NULL, ?, ?, ?, ?, ?)"
        self._attempt(lambda db: db.execute(insert, row))

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _attempt(self, action: Callable[[sqlite3.Connection], Result]) -> Result:
        """Waits out another run's lock, in Python so that Ctrl-C is heard, and replaces damage."""
        give_up, rebuilt = time.monotonic() + LOCK_PATIENCE_SECONDS, False
        try:
            while True:
                try:
                    return action(self._connection or self._connect())
                except _FAULTS as error:
                    if _code(error) in _BUSY and time.monotonic() < give_up:
                        time.sleep(0.02)
                    elif _code(error) in _BUSY + _UNWRITABLE or rebuilt:
                        raise
                    else:
                        self._set_aside()
                        rebuilt = True
        except (OSError, *_FAULTS) as error:
            self.close()
            raise InputError(
                f"{self._folder}: cannot write the cache ({_cause(error)}). The folder must be "
                "writable and its disk not full. Or use --cache-dir DIR, or --no-cache."
            ) from error

    def _connect(self) -> sqlite3.Connection:
        self._folder.mkdir(parents=True, exist_ok=True)
        _ignore_in_git(self._folder)
        connection = sqlite3.connect(self._folder / DATABASE, timeout=0.2, isolation_level=None)
        self._inode = _inode(self._folder / DATABASE)
        try:
            connection.executescript(_SCHEMA)
        except _FAULTS:
            connection.close()
            raise
        self._connection = connection
        return connection

    def _set_aside(self) -> None:
        self.close()
        # A run that shares the cache may have replaced it already.
        if _inode(self._folder / DATABASE) == self._inode:
            for name in _JOURNALS:
                (self._folder / name).unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                (self._folder / DATABASE).replace(self._folder / SET_ASIDE)
        self._say(f"The cache was damaged. It is set aside as {self._folder / SET_ASIDE}.")


def cache_info(folder: Path) -> dict[str, Any]:
    """`folder`, `fits`, `bytes`, and `damaged` (it cannot be read). Creates nothing."""
    folder = Path(folder)
    fits, damaged = 0, False
    if (folder / DATABASE).is_file():
        try:
            with closing(sqlite3.connect(folder / DATABASE)) as db:
                (key_bytes,) = db.execute("SELECT total(length(keys)) FROM fit_chunks").fetchone()
            fits = int(key_bytes) // KEY_BYTES
        except _FAULTS as error:
            if _code(error) in _BUSY + _UNWRITABLE:
                raise InputError(f"{folder}: cannot open the cache ({error}).") from error
            damaged = True
    size = sum((folder / name).stat().st_size for name in _OWN_FILES if (folder / name).is_file())
    return {"folder": str(folder), "fits": fits, "bytes": size, "damaged": damaged}


def clear_cache(folder: Path) -> None:
    """Remove the cache's own files. The folder may be one that holds other things."""
    try:
        for name in _OWN_FILES:
            (Path(folder) / name).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot clear the cache ({_cause(error)}).") from error


def _stored_keys(db: sqlite3.Connection, namespace: bytes) -> Iterator[tuple[Ints, Keys]]:
    """Every key in the namespace and its chunk, a bounded number at a time."""
    chunks, counts, held = [], [], bytearray()
    for chunk, keys in db.execute(
        "SELECT id, keys FROM fit_chunks WHERE namespace = ?", (namespace,)
    ):
        if not isinstance(chunk, int) or not isinstance(keys, bytes) or len(keys) % KEY_BYTES:
            raise sqlite3.DatabaseError("a chunk's keys are malformed")
        chunks.append(chunk)
        counts.append(len(keys) // KEY_BYTES)
        held += keys
        if len(held) > _KEYS_AT_ONCE * KEY_BYTES:
            yield np.repeat(chunks, counts), as_keys(bytes(held))
            chunks, counts, held = [], [], bytearray()
    if chunks:
        yield np.repeat(chunks, counts), as_keys(bytes(held))


def _pack(keys: Keys, forecasts: Forecasts) -> tuple[bytes, bytes, bytes]:
    """A chunk's blobs: its keys, its texts as JSON, and its numbers, one field after another."""
    texts = json.dumps([forecasts.spec.tolist(), forecasts.message.tolist()]).encode()
    numbers = (getattr(forecasts, name).astype("<f8", copy=False).tobytes() for name in _NUMBERS)
    return keys.tobytes(), texts, b"".join(numbers)


def _unpack(
    like: Forecasts, namespace: bytes, checksum: int, *blobs: bytes
) -> tuple[Keys, Forecasts]:
    # SQLite checks its own structure, but would hand back a flipped bit inside a blob.
    if not all(isinstance(b, bytes) for b in blobs) or _checksum(namespace, *blobs) != checksum:
        raise sqlite3.DatabaseError("a chunk fails its checksum")
    keys, texts, numbers = as_keys(blobs[0]), blobs[1], np.frombuffer(blobs[2], "<f8")
    horizon = like.point.shape[1]
    forecasts = Forecasts.empty(np.arange(len(keys)), horizon, like.probabilities, Status.OK)
    forecasts.spec[:], forecasts.message[:] = json.loads(texts)
    forecasts.cached[:] = True
    for name in _NUMBERS:
        field = getattr(forecasts, name)
        field[:], numbers = numbers[: field.size].reshape(field.shape), numbers[field.size :]
    return keys, forecasts


def _checksum(*blobs: bytes) -> int:
    checksum = 0
    for blob in blobs:
        checksum = crc32(blob, checksum)
    return checksum


def _ignore_in_git(folder: Path) -> None:
    """Write a .gitignore that hides the cache.

    Where the folder holds the user's files too, they must stay in git's sight.
    """
    if not (folder / ".gitignore").exists():
        shared = any(path.name not in (*_OWN_FILES, ".gitignore") for path in folder.iterdir())
        (folder / ".gitignore").write_text(f"/{DATABASE}*\n/.gitignore\n" if shared else "*\n")


def _inode(path: Path) -> int | None:
    return path.stat().st_ino if path.exists() else None


def _code(error: Exception) -> int:
    """SQLite's primary result code, which is the low byte of the extended one."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _cause(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error)
