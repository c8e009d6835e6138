"""Loads what `file.py:name` or `package.module:name` refers to."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import partial, update_wrapper
from importlib import import_module, invalidate_caches
from operator import attrgetter
from pathlib import Path
from typing import Any

from bench.core.errors import InputError, Location, suggest
from bench.core.tracebacks import describe_error, error_frames, trimmed_traceback
from bench.models.external.libraries import is_installed
from bench.models.external.snapshot import (
    Snapshot,
    SourceFile,
    find_on_path,
    import_statements,
    is_reserved,
)

_FOLDER_PACKAGE = "forebench_plugin"
"""The package that is made up for a file which cannot be imported under its own name."""


@dataclass(frozen=True)
class Reference:
    """A function or class by name, so that it can be passed about without being imported."""

    module: str
    name: str

    def load(self) -> Any:
        return attrgetter(self.name)(sys.modules.get(self.module) or import_module(self.module))


def dereferenced(target: Any) -> Any:
    """What a Reference names. Anything else is returned as it is."""
    return target.load() if isinstance(target, Reference) else target


def load_object(reference: str, base: Path, where: Location) -> Any:
    """The object that `reference` names. A function can import its neighbours when it is called."""
    found, snapshot = find_plugin(reference, base, where)
    loaded = snapshot.call(found.load)
    if inspect.isclass(loaded) or not callable(loaded):
        return loaded
    return update_wrapper(partial(snapshot.call, loaded), loaded)


def find_plugin(text: str, base: Path | None, where: Location) -> tuple[Reference, Snapshot]:
    """Copy the plugin's source and import it. With no `base`, it has to be installed."""
    place, _, name = (part.strip() for part in text.rpartition(":"))
    if not place or not all(part.isidentifier() for part in name.split(".")):
        example = text.rstrip(":") if text.rstrip(":").endswith(".py") else "file.py"
        raise where.error(f"'{text}' names no function or class. Write it as '{example}:name'.")
    invalidate_caches()
    folders = () if base is None else (base.resolve(), Path.cwd())
    with reporting(f"cannot import {place}", where):
        if place.endswith(".py") and base is not None:
            module, snapshot = _snapshot_file(base / Path(place).expanduser(), base, where)
        else:
            module, snapshot = place, Snapshot(*folders)
            _require_module(module, snapshot, where)
        snapshot.add_import(module)
        snapshot.complete()
        imported = snapshot.call(import_module, module)
    try:
        snapshot.call(attrgetter(name), imported)
    except AttributeError:
        own = (k for k, v in vars(imported).items() if getattr(v, "__module__", module) == module)
        choices = [key for key in own if callable(vars(imported)[key]) and key[0] != "_"]
        raise where.error(f"{place} has no '{name}'. {suggest(name, choices)}") from None
    snapshot.complete()  # again, since importing it may have extended sys.path
    return Reference(module, name), snapshot


@contextmanager
def reporting(what: str, where: Location) -> Iterator[None]:
    """Run external code in the driver: it prints to stderr, and a failure names the user's line."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        cause = describe_error(error)
        if isinstance(error, ModuleNotFoundError) and error.name:
            cause += ". Install it where forebench is installed, or put it beside the plugin."
        calls = trimmed_traceback(error_frames(error), libraries=False)
        raise where.error(f"{what}: {cause}{calls}") from None


def _snapshot_file(path: Path, base: Path, where: Location) -> tuple[str, Snapshot]:
    if not path.is_file():
        beside = sorted(file.name for file in path.parent.glob("*.py"))
        advice = suggest(path.name, beside) if beside else "The path is relative to the config."
        raise where.error(f"there is no file {path}. {advice}")
    path = path.resolve()
    source, name = SourceFile(str(path), path.read_bytes()), path.stem
    snapshot = Snapshot(path.parent, base.resolve())
    imports = import_statements(source.compiled())
    if _is_taken(name, path) or any(module.startswith(".") for module, _ in imports):
        snapshot.files[_FOLDER_PACKAGE] = SourceFile("", b"", (str(path.parent),))
        name = f"{_FOLDER_PACKAGE}.{name.replace('.', '_')}"
    snapshot.files[name] = source
    return name, snapshot


def _is_taken(name: str, path: Path) -> bool:
    """Whether `import name` should go on meaning something other than this file."""
    if "." in name or is_reserved(name) or (path.parent / name / "__init__.py").exists():
        return True
    other = find_on_path(name)
    return bool(other and other.origin and is_installed(name, other.origin))


def _require_module(module: str, snapshot: Snapshot, where: Location) -> None:
    top = module.partition(".")[0]
    if not all(part.isidentifier() for part in module.split(".")):
        raise where.error(f"'{module}' is not a module's name. For a file, end it in .py.")
    if not snapshot.add(top) and top not in sys.modules and not find_on_path(top):
        raise where.error(
            f"there is no module '{top}', installed or beside the config. Install it, or write "
            "'file.py:name', 'statsforecast:Name' or 'sktime:Name'."
        )
