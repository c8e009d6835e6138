"""Pickles live Python objects, such as a notebook's function, for the workers, and hashes them.

The hash follows cloudpickle's own walk, so it covers exactly what a worker gets: code, defaults,
closures and the globals that are used.
"""

import functools
import io
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import blake2b
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from bench.models.external.libraries import is_installed, is_known_library
from bench.models.external.snapshot import Snapshot

_MEMOISED = type(functools.cache(len))


@dataclass
class Pickled:
    """An object whose unpickling, and so its imports, waits until `load` is called."""

    payload: bytes
    loaded: Any = field(default=None, repr=False)
    """The driver keeps the original, since unpickling it there would rebind its class's methods."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Pickled, (self.payload,)

    def load(self) -> Any:
        if self.loaded is None:
            self.loaded = pickle.loads(self.payload)
        return self.loaded


@dataclass(frozen=True)
class Contents:
    """What was found in an object as it was pickled."""

    digest: str
    """A hash that is the same in every process."""
    libraries_only: bool
    """Whether all its classes and functions are those of known libraries."""


def pickle_for_workers(content: Any, snapshot: Snapshot) -> tuple[Pickled, Contents]:
    """Pickle an object, and add the modules that it imports to the snapshot.

    The user's own modules go as they are in memory, with any settings made since they were
    imported. One that holds what cannot be pickled, such as a lock, goes as its source.
    """
    try:
        return _pickle(content, snapshot, by_value=True)
    except (TypeError, pickle.PicklingError):
        return _pickle(content, snapshot, by_value=False)


def _pickle(content: Any, snapshot: Snapshot, by_value: bool) -> tuple[Pickled, Contents]:
    payload, canonical = io.BytesIO(), io.BytesIO()
    registered: list[ModuleType] = []
    inspector = _CanonicalPickler(canonical, snapshot)
    try:
        _Pickler(payload, registered if by_value else None).dump(content)
        inspector.dump(content)
    finally:
        for module in registered:
            cloudpickle.unregister_pickle_by_value(module)
    contents = Contents(blake2b(canonical.getbuffer()).hexdigest(), inspector.libraries_only)
    return Pickled(payload.getvalue(), content), contents


class _Pickler(cloudpickle.Pickler):
    """Given a list, it pickles the user's modules by value, and lists those that it registers."""

    def __init__(self, file: io.BytesIO, registered: list[ModuleType] | None = None) -> None:
        super().__init__(file)
        self._registered = registered

    def reducer_override(self, item: Any) -> Any:
        module = _defining_module(item)
        if (
            self._registered is not None
            and module
            and _is_users(module)
            and not _is_pickled_by_value(module)
        ):
            cloudpickle.register_pickle_by_value(module)
            self._registered.append(module)
        if isinstance(item, _MEMOISED) and module and _is_pickled_by_value(module):
            size = item.cache_parameters()  # it would go by name, which a worker cannot look up
            return _memoise, (item.__wrapped__, size["maxsize"], size["typed"])
        return super().reducer_override(item)


class _CanonicalPickler(_Pickler):
    """Writes a pickle for hashing only, without anything that differs between processes."""

    def __init__(self, file: io.BytesIO, snapshot: Snapshot) -> None:
        super().__init__(file)
        self._snapshot = snapshot
        self.libraries_only = True

    def persistent_id(self, item: Any) -> Any:
        if type(item) is str:  # pickle would note which equal strings are one object
            return item.encode(errors="surrogatepass")
        if type(item) in (set, frozenset):  # their order depends on the process's hash seed
            return [type(item), *sorted(item, key=repr)]
        if isinstance(item, CodeType):  # without the file and lines, which a rerun cell changes
            names = (item.co_names, item.co_varnames, item.co_freevars, item.co_cellvars)
            counts = (item.co_argcount, item.co_posonlyargcount, item.co_kwonlyargcount)
            body = (item.co_code, item.co_consts, item.co_exceptiontable, item.co_flags)
            return body, names, counts
        return None

    def reducer_override(self, item: Any) -> Any:
        reduced = super().reducer_override(item)
        by_value = reduced is not NotImplemented
        if isinstance(item, FunctionType) and by_value:
            self.libraries_only = False
            self._snapshot.add_imports_of(item.__code__, item.__globals__.get("__package__") or "")
        elif isinstance(item, type) and by_value and len(reduced) > 2:
            self.libraries_only = False
            members = dict(reduced[2][0])
            members.pop("__slotnames__", None)  # set by the first pickling of an instance
            members.pop("__firstlineno__", None)
            return type, (item.__name__, item.__bases__, type(item)), members  # and no random id
        elif module := _defining_module(item) or sys.modules.get(_module_name(item)):
            self.libraries_only &= is_known_library(module.__name__)
            if not _is_pickled_by_value(module):
                self._snapshot.add_import(module.__name__)
        return reduced


def _memoise(function: Callable[..., Any], size: int | None, typed: bool) -> Any:
    return functools.lru_cache(size, typed)(function)


def _module_name(item: Any) -> str:
    return str(getattr(item, "__module__", ""))


def _defining_module(item: Any) -> ModuleType | None:
    """The module of a class, a function or a module, all of which pickle would send by name."""
    if isinstance(item, ModuleType):
        return item
    if isinstance(item, type | FunctionType | BuiltinFunctionType | _MEMOISED):
        return sys.modules.get(item.__module__)
    return None


def _is_users(module: ModuleType) -> bool:
    """Whether the user's program imported this module from a file of their own."""
    path = getattr(module, "__file__", None)
    if not path or module.__name__ == "__main__" or isinstance(module.__loader__, Snapshot):
        return False
    return path.endswith(".py") and not is_installed(module.__name__, path)


def _is_pickled_by_value(module: ModuleType) -> bool:
    return module.__name__ in ("__main__", *cloudpickle.list_registry_pickle_by_value())
