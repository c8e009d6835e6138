"""The one way to write a file or a folder of results.

What is written appears whole or not at all: it is built in a hidden folder beside its place, and
then renamed. It replaces only Forebench's own earlier output, unless `force` is given.
"""

import hashlib
import os
import secrets
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from bench.core.errors import InputError
from bench.core.state import recall, remember

HISTORY = "history"
_PARTIAL, _INCOMING, _LOCK, _REMOVE = ".forebench-partial-", ".incoming", ".lock", ".remove"


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_output(path: Path, force: bool, inputs: Iterable[str] = ()) -> None:
    """Refuse a file that `output_file` may not replace. Call this first, if the work is slow.

    A file is our own if we wrote it at this very path and it has not changed since. `inputs` are
    the names of the files that the results were read from, which are kept even then.
    """
    with _writing_to(path):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give --out the name of a file.")
        if not path.is_file():
            return
        advice = "Choose another name with --out, or replace it with --force."
        if not force and path.resolve().name.casefold() in map(str.casefold, inputs):
            raise InputError(f"{path} has the name of one of the inputs. {advice}")
        if not force and recall("written", str(path.resolve())) != file_digest(path):
            raise InputError(f"{path} exists, and is yours or has been edited. {advice}")
        if not os.access(path, os.W_OK):
            raise InputError(f"{path} is read-only. Choose another name with --out.")
        _check_closed([path])


@contextmanager
def output_file(
    path: Path, force: bool, inputs: Collection[str] = (), replaceable: bool = True
) -> Iterator[Path]:
    """A temporary path to write to, of the same name. It becomes `path` if the block ends well.

    Unless it is `replaceable`, the file counts as the user's, and a later call will not replace it.
    """
    check_output(path, force, inputs)
    with _writing_to(path):
        if path.exists() and not path.is_file():  # a pipe or a device, such as /dev/stdout
            yield path
            return
        target = path.resolve()
        with _staging(target.parent) as stage:
            temporary = stage / path.name
            yield temporary
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
            check_output(path, force, inputs)
            if target.exists():
                shutil.copymode(target, temporary)
            digest = file_digest(temporary)
            temporary.replace(target)
            remember("written", str(target), digest if replaceable else None)


@dataclass(frozen=True)
class OutputFolder:
    """A folder of results, which keeps its earlier ones under `history/` and spares other files.

    Renaming the staged folder to `.incoming` commits it, and its files then take their places. If
    the process dies between the two, whoever next opens the folder finishes the job.
    """

    path: Path
    names: tuple[str, ...]
    """Every file that such a folder can hold. The last is the last to be put in place."""
    own_files: Callable[[Path], Collection[str]]
    """The names of those in a folder that Forebench wrote."""
    repeats: Callable[[Path, Path], bool]
    """Whether a staged folder repeats the earlier one, so that the history need not keep that."""

    @contextmanager
    def staged(self, force: bool) -> Iterator[Path]:
        """An empty folder to write in, whose files are published if the block ends well.

        An interruption gets a note that says which results the folder now holds.
        """
        with _writing_to(self.path):
            self.finish_publishing()
            self._replaceable(force)
            with _staging(self.path if self.path.exists() else self.path.parent) as stage:
                try:
                    yield stage
                    self._commit(stage, force)
                    self.finish_publishing()
                except KeyboardInterrupt as stop:
                    self.finish_publishing()
                    stop.add_note(
                        "Earlier results are unchanged."
                        if stage.exists()
                        else f"The new results were already complete, and are in {self.path}"
                    )
                    raise

    def finish_publishing(self) -> None:
        """Move any committed files into place."""
        if (self.path / _INCOMING).is_dir():
            with self._finishing(), FileLock(self.path / _LOCK):
                self._move_in()

    def _replaceable(self, force: bool) -> list[str]:
        """The files that new results would replace. Refuses if one is the user's, or is open."""
        present = [name for name in self.names if os.path.lexists(self.path / name)]
        own = present if force or not present else self.own_files(self.path)
        for name in present:
            if name not in own:
                raise InputError(
                    f"{self.path / name} was not written by Forebench, and would be replaced. "
                    f"Choose another folder with --out, or move it to {HISTORY}/ with --force."
                )
        _check_closed(self.path / name for name in present)
        return present

    def _commit(self, stage: Path, force: bool) -> None:
        if not self.path.exists():
            with suppress(OSError):  # another run may have just made it
                stage.rename(self.path)
                return
        with FileLock(self.path / _LOCK):
            self._move_in()
            with suppress(_FileInUse):  # it was opened since; the work is kept, and waits
                self._replaceable(force)
            earlier = [name for name in self.names if (self.path / name).exists()]
            if earlier and not self.repeats(self.path, stage):
                self._archive(earlier, stage.with_name("earlier"))
            for name in earlier:
                if not (stage / name).exists():
                    (stage / (name + _REMOVE)).touch()
            stage.rename(self.path / _INCOMING)

    def _archive(self, names: list[str], scratch: Path) -> None:
        scratch.mkdir()
        for name in names:
            shutil.copy2(self.path / name, scratch)
        (self.path / HISTORY).mkdir(exist_ok=True)
        scratch.rename(self.path / HISTORY / datetime.now(UTC).strftime("%Y-%m-%dT%H-%M-%S.%fZ"))

    def _move_in(self) -> None:
        """Put the committed files in their places.

        It is safe to repeat. The caller holds the lock.
        """
        incoming = self.path / _INCOMING
        if not incoming.is_dir():
            return
        with self._finishing():
            _check_closed(self.path / name for name in self.names)
            for name in self.names:
                if (incoming / name).exists():
                    (incoming / name).replace(self.path / name)
                elif (marker := incoming / (name + _REMOVE)).exists():
                    (self.path / name).unlink(missing_ok=True)
                    marker.unlink()
            incoming.rmdir()

    @contextmanager
    def _finishing(self) -> Iterator[None]:
        waiting = (
            f"The new results are complete, and wait in {self.path / _INCOMING}. The next command "
            "on this folder puts them in place."
        )
        try:
            yield
        except _FileInUse as error:
            raise InputError(f"{error} {waiting}") from None
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror or error}. {waiting}") from error


class _FileInUse(InputError):
    """Windows cannot replace a file that another program, such as a spreadsheet, holds open."""


def _check_closed(paths: Iterable[Path]) -> None:
    """Renaming a file onto itself changes nothing, and fails wherever replacing it would."""
    for path in filter(Path.is_file, paths):
        try:
            path.replace(path)
        except PermissionError:
            raise _FileInUse(
                f"{path} is open in another program, or is protected. Close it, and try again."
            ) from None


@contextmanager
def _writing_to(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{place}: cannot write there: {error.strerror or error}. Nothing was replaced. "
            "Make room or allow writing, or choose another place with --out."
        ) from error


@contextmanager
def _staging(home: Path) -> Iterator[Path]:
    """A hidden, empty folder under `home`. Those that killed processes left there are removed."""
    for abandoned in home.glob(f"{_PARTIAL}*/new"):
        with suppress(OSError):
            with FileLock(abandoned.parent / _LOCK, timeout=0):  # a live process holds its lock
                pass
            shutil.rmtree(abandoned.parent)
    # Not `mkdtemp`: on Windows, files made in its folders stay unreadable to other users.
    hidden = home / f"{_PARTIAL}{secrets.token_hex(4)}"
    hidden.mkdir(parents=True)
    try:
        with FileLock(hidden / _LOCK):
            (hidden / "new").mkdir()
            yield hidden / "new"
    finally:
        shutil.rmtree(hidden, ignore_errors=True)
