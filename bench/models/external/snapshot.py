"""A copy of a plugin's own modules, which travels to the workers and is imported from there.

The modules are in `sys.modules` only while the plugin runs. So two plugins may each have a
`helpers.py`, and a file that was edited since the last run is never taken from memory.
"""

import linecache
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source, resolve_name
from modulefinder import ModuleFinder
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeVar
from uuid import uuid4

from bench.models.external.libraries import DEPENDENCIES, is_installed
from bench.models.identity import digest, files_digest

Result = TypeVar("Result")

_imported_by_snapshot: dict[str, dict[str, ModuleType]] = {}
"""A worker may be sent the same snapshot with each batch, and imports its modules once."""


@dataclass(frozen=True)
class SourceFile:
    path: str
    """Empty for a package that is a plain folder."""
    text: bytes
    folders: tuple[str, ...] | None = None
    """For a package, where its modules lie."""

    def compiled(self) -> CodeType:
        return compile(self.text, self.path, "exec", dont_inherit=True)


def is_reserved(name: str) -> bool:
    """Whether this top-level name must never mean a file beside the plugin."""
    return name in sys.stdlib_module_names or name in DEPENDENCIES or name == "__main__"


def find_on_path(name: str) -> ModuleSpec | None:
    """A top-level module as Python would find it outside any snapshot."""
    finders = (finder for finder in sys.meta_path if not isinstance(finder, Snapshot))
    return next(filter(None, (finder.find_spec(name, None) for finder in finders)), None)


def import_statements(code: CodeType) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The module and the members of each `import`, even in a function: ('..tools', ('a', 'b'))."""
    for kind, details in ModuleFinder().scan_opcodes(code):
        if kind != "store":
            *level, members, module = details
            yield "." * sum(level) + module, members or ()
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from import_statements(constant)


class Snapshot(MetaPathFinder, Loader):
    """Inside `with snapshot:`, imports find its `files` first, and then others in `folders`."""

    def __init__(self, *folders: Path) -> None:
        self.__setstate__(([str(folder) for folder in dict.fromkeys(folders)], {}, ""))

    def __getstate__(self) -> tuple[list[str], dict[str, SourceFile], str]:
        return self.folders, self.files, self._token

    def __setstate__(self, state: tuple[list[str], dict[str, SourceFile], str]) -> None:
        self.folders, self.files, token = state
        self.installed_imports: set[str] = set()
        """The top-level modules that are imported but not copied, since they are installed."""
        self._extensions: set[Path] = set()
        self._token = token or uuid4().hex
        self._modules = _imported_by_snapshot.setdefault(token, {}) if token else {}
        self._search_path: list[str] = []
        self._outside: list[tuple[list[str], dict[str, ModuleType]]] = []

    # Taking the copy, in the driver. None of this runs the user's code.

    def add(self, name: str) -> SourceFile | None:
        """Copy a module, if it is the user's own and is written in Python."""
        if name not in self.files and (spec := self._locate(name)):
            places = spec.submodule_search_locations
            folders = None if places is None else tuple(places)
            if spec.origin is None:
                self.files[name] = SourceFile("", b"", folders)
            elif spec.origin.endswith(".py"):
                self.files[name] = SourceFile(spec.origin, Path(spec.origin).read_bytes(), folders)
            else:
                self._extensions.add(Path(spec.origin))
        return self.files.get(name)

    def add_import(self, module: str, members: tuple[str, ...] = ()) -> None:
        """Copy the user's modules that `from module import members` would load."""
        if source := self.add(module):
            if members == ("*",):
                members = tuple(f.stem for d in source.folders or () for f in Path(d).glob("*.py"))
            for member in members:
                self.add(f"{module}.{member}")
        elif (top := module.partition(".")[0]) not in self.files:
            self.installed_imports.add(top)

    def add_imports_of(self, code: CodeType, package: str) -> None:
        for module, members in import_statements(code):
            with suppress(ImportError):  # beyond the top package, as running it will say
                self.add_import(resolve_name(module, package), members)

    def complete(self) -> None:
        """Copy every module of the user's that one already copied imports, however indirectly."""
        followed: set[str] = set()
        while pending := self.files.keys() - followed:
            followed |= pending
            for name in sorted(pending):
                source = self.files[name]
                package = name.rpartition(".")[0] if source.folders is None else name
                with suppress(SyntaxError, ValueError):  # importing it will say so
                    self.add_imports_of(source.compiled(), package)

    def digest(self) -> str:
        """A hash of the copied modules, and of the user's compiled ones that they import."""
        texts = sorted((name, source.text) for name, source in self.files.items())
        return digest(texts, files_digest(sorted(self._extensions)))

    def _locate(self, name: str) -> ModuleSpec | None:
        """Where a module of the user's own lies on disk."""
        parent, _, last = name.rpartition(".")
        if parent:
            package = self.add(parent)
            return PathFinder.find_spec(last, package.folders or ()) if package else None
        if is_reserved(name):
            return None
        near = PathFinder.find_spec(name, self.folders)
        # A plugin in prophet.py is copied under another name, and by this one means the library.
        if near and near.origin and all(near.origin != file.path for file in self.files.values()):
            return near
        spec = find_on_path(name) or near
        if spec is None:
            return None
        place = spec.origin or next(iter(spec.submodule_search_locations or ()), None)
        return spec if place and Path(place).exists() and not is_installed(name, place) else None

    # Importing from the copy.

    def call(self, function: Callable[..., Result], /, *args: Any, **keywords: Any) -> Result:
        with self:
            return function(*args, **keywords)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        parent = name.rpartition(".")[0]
        if (parent and parent not in self.files) or not (source := self.add(name)):
            return None
        spec = ModuleSpec(name, self, origin=source.path or None)
        spec.has_location = bool(source.path)
        spec.submodule_search_locations = None if source.folders is None else [*source.folders]
        return spec

    def exec_module(self, module: ModuleType) -> None:
        source = self.files[module.__name__]
        code = source.compiled()
        # With no modification time, tracebacks quote these lines even where the file is absent.
        lines = decode_source(source.text).splitlines(keepends=True)
        linecache.cache[source.path] = (len(source.text), None, lines, source.path)
        self._modules[module.__name__] = module
        exec(code, vars(module))

    def __enter__(self) -> None:
        self._outside.append((sys.path, _unregister(self.files)))
        sys.modules.update(self._modules)
        sys.meta_path.insert(0, self)
        # The folders are there for compiled neighbours, and for processes that the plugin starts.
        sys.path = self._search_path or [*sys.path, *self.folders]

    def __exit__(self, *error: object) -> None:
        sys.meta_path.remove(self)
        imported = _unregister(self._modules)
        self._modules.clear()  # which forgets any whose import failed
        self._modules.update(imported)
        self._search_path = sys.path
        sys.path, hidden = self._outside.pop()
        sys.modules.update(hidden)


def _unregister(names: Iterable[str]) -> dict[str, ModuleType]:
    """Remove these modules from `sys.modules`, and return them."""
    return {name: sys.modules.pop(name) for name in names if name in sys.modules}
