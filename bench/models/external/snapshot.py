"""A snapshot of a plugin's own modules, which travels to the workers and is imported from there.

The modules are in `sys.modules` only while the plugin runs. So two plugins may each have a
`helpers.py`, and a file that was edited since the last run is never taken from memory.
"""

import linecache
import sys
import sysconfig
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeVar
from uuid import uuid4

Result = TypeVar("Result")

CORE_LIBRARIES = frozenset(
    {"bench", "numba", "numpy", "pandas", "scipy", "sklearn", "sktime", "statsforecast"}
    | {"statsmodels"}
)
"""Never the user's own code, however they were installed."""
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))

_received: dict[str, dict[str, ModuleType]] = {}
"""A worker may be sent the same model with each batch, and imports it once."""


@dataclass(frozen=True)
class Source:
    path: str
    """Empty for a package that is a plain folder."""
    text: bytes
    folders: tuple[str, ...] | None = None
    """Where the modules of a package lie."""

    def compiled(self) -> CodeType:
        return compile(self.text, self.path, "exec", dont_inherit=True)


def is_reserved(name: str) -> bool:
    """Whether no neighbour may take this top-level name."""
    return name in sys.stdlib_module_names or name in CORE_LIBRARIES or name == "__main__"


def is_installed(name: str, path: str) -> bool:
    """Whether a module is Python's or a library's, rather than the user's own file."""
    file = Path(path)
    if name.partition(".")[0] in CORE_LIBRARIES or file.is_relative_to(_STANDARD_LIBRARY):
        return True
    if not {"site-packages", "dist-packages"}.isdisjoint(file.parts):
        return True
    depth = name.count(".") + (file.stem == "__init__")  # `pip install --target` has no such name
    return any(any(root.glob("*.dist-info")) for root in file.parents[depth : depth + 1])


def find_on_path(name: str) -> ModuleSpec | None:
    """A top-level module as Python would find it with no plugin about."""
    finders = (finder for finder in sys.meta_path if not isinstance(finder, Sources))
    return next(filter(None, (finder.find_spec(name, None) for finder in finders)), None)


class Sources(MetaPathFinder, Loader):
    """Inside `with sources:`, imports find these files first, and then others in `folders`."""

    def __init__(self, *folders: Path) -> None:
        self.__setstate__(([str(folder) for folder in dict.fromkeys(folders)], {}, ""))

    def __getstate__(self) -> tuple[list[str], dict[str, Source], str]:
        return self.folders, self.files, self._token

    def __setstate__(self, state: tuple[list[str], dict[str, Source], str]) -> None:
        self.folders, self.files, token = state
        self._token = token or uuid4().hex
        self._modules = _received.setdefault(token, {}) if token else {}
        self._search_path: list[str] = []
        self._outside: list[tuple[list[str], dict[str, ModuleType]]] = []

    def locate(self, name: str) -> ModuleSpec | None:
        """Where a module of the user's own lies on disk. Runs none of it."""
        parent, _, last = name.rpartition(".")
        if parent:
            package = self.add(parent)
            return PathFinder.find_spec(last, package.folders or ()) if package else None
        if is_reserved(name):
            return None
        near = PathFinder.find_spec(name, self.folders)
        # A plugin in prophet.py is taken in under another name, and means the library by this one.
        if near and near.origin and all(near.origin != file.path for file in self.files.values()):
            return near
        spec = find_on_path(name) or near
        if spec is None:
            return None
        place = spec.origin or next(iter(spec.submodule_search_locations or ()), None)
        return spec if place and Path(place).exists() and not is_installed(name, place) else None

    def add(self, name: str) -> Source | None:
        """Take a module into the snapshot, if it is the user's own and is written in Python."""
        if name not in self.files and (spec := self.locate(name)):
            places = spec.submodule_search_locations
            folders = None if places is None else tuple(places)
            if spec.origin is None:
                self.files[name] = Source("", b"", folders)
            elif spec.origin.endswith(".py"):
                self.files[name] = Source(spec.origin, Path(spec.origin).read_bytes(), folders)
        return self.files.get(name)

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
        self._outside.append((sys.path, _take_out(self.files)))
        sys.modules.update(self._modules)
        sys.meta_path.insert(0, self)
        # The folders are there for compiled neighbours, and for processes that the plugin starts.
        sys.path = self._search_path or [*sys.path, *self.folders]

    def __exit__(self, *error: object) -> None:
        sys.meta_path.remove(self)
        imported = _take_out(self._modules)
        self._modules.clear()  # of any whose import failed
        self._modules.update(imported)
        self._search_path = sys.path
        sys.path, hidden = self._outside.pop()
        sys.modules.update(hidden)


def _take_out(names: Iterable[str]) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in names if name in sys.modules}
