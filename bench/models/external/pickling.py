"""Packs live Python objects, such as a notebook's function, for the workers, and hashes them.

The hash follows cloudpickle's own walk, so it covers exactly what a worker gets: code, defaults,
closures and the globals that are used.
"""

import functools
import io
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from bench.models.external.snapshot import Sources, is_installed
from bench.models.external.survey import Survey

_MEMOISED = type(functools.cache(len))


@dataclass(frozen=True)
class Parcel:
    payload: bytes
    live: Any = None
    """The object itself, in its own process, where unpickling would rebind its class's methods."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self.payload,)

    def open(self) -> Any:
        return pickle.loads(self.payload) if self.live is None else self.live


def pack(content: Any, survey: Survey) -> tuple[Parcel, str]:
    """The parcel and its hash. What it imports and reads is added to the survey.

    The user's own modules go as they are in memory, with any settings made since they were
    imported. One that holds what cannot be pickled, such as a lock, goes as its source.
    """
    try:
        return _pack(content, survey, by_value=True)
    except (TypeError, pickle.PicklingError):
        return _pack(content, survey, by_value=False)


def _pack(content: Any, survey: Survey, by_value: bool) -> tuple[Parcel, str]:
    payload, outline = io.BytesIO(), io.BytesIO()
    registered: list[ModuleType] = []
    try:
        _Packer(payload, registered if by_value else None).dump(content)
        _Outliner(outline, survey).dump(content)
    finally:
        for module in registered:
            cloudpickle.unregister_pickle_by_value(module)
    return Parcel(payload.getvalue(), content), blake2b(outline.getbuffer()).hexdigest()


class _Packer(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, registered: list[ModuleType] | None = None) -> None:
        super().__init__(file)
        self._registered = registered

    def reducer_override(self, item: Any) -> Any:
        module = _home(item)
        if (
            self._registered is not None
            and module
            and _is_users(module)
            and not _travels_by_value(module)
        ):
            cloudpickle.register_pickle_by_value(module)
            self._registered.append(module)
        if isinstance(item, _MEMOISED) and module and _travels_by_value(module):
            size = item.cache_parameters()  # it would go by name, which a worker cannot look up
            return _memoise, (item.__wrapped__, size["maxsize"], size["typed"])
        return super().reducer_override(item)


class _Outliner(_Packer):
    """Writes a pickle that is never loaded, less all that differs from one process to the next."""

    def __init__(self, file: io.BytesIO, survey: Survey) -> None:
        super().__init__(file)
        self._survey = survey

    def persistent_id(self, item: Any) -> Any:
        if isinstance(item, str | PurePath) and item != "__file__":  # a key of all globals
            self._survey.texts.add(str(item))
        if type(item) is str:  # pickle would note which equal strings are one object
            return item.encode(errors="surrogatepass")
        if type(item) in (set, frozenset):  # their order depends on the process's hash seed
            return [type(item), *sorted(item, key=repr)]
        if isinstance(item, CodeType):  # without the file and lines: a cell's change as it is rerun
            names = (item.co_names, item.co_varnames, item.co_freevars, item.co_cellvars)
            counts = (item.co_argcount, item.co_posonlyargcount, item.co_kwonlyargcount)
            return (
                item.co_code,
                item.co_consts,
                item.co_exceptiontable,
                item.co_flags,
                names,
                counts,
            )
        return None

    def reducer_override(self, item: Any) -> Any:
        reduced, module = super().reducer_override(item), _home(item)
        if isinstance(item, FunctionType) and reduced is not NotImplemented:
            self._survey.read_code(item.__code__, item.__globals__.get("__package__") or "")
        elif isinstance(item, type) and reduced is not NotImplemented and len(reduced) > 2:
            members = dict(reduced[2][0])
            members.pop("__slotnames__", None)  # set by the first pickling of an instance
            members.pop("__firstlineno__", None)
            return type, (item.__name__, item.__bases__, type(item)), members  # and no random id
        elif module and not _travels_by_value(module):
            if _is_users(module):
                self._survey.note_import(module.__name__)
            elif not isinstance(module.__spec__ and module.__spec__.loader, Sources):
                self._survey.note_member(module.__name__, getattr(item, "__name__", ""))
        return reduced


def _memoise(function: Callable[..., Any], size: int | None, typed: bool) -> Any:
    return functools.lru_cache(size, typed)(function)


def _home(item: Any) -> ModuleType | None:
    """The module of something that pickle would send by name."""
    if isinstance(item, ModuleType):
        return item
    if isinstance(item, type | FunctionType | BuiltinFunctionType | _MEMOISED):
        return sys.modules.get(item.__module__)
    return None


def _is_users(module: ModuleType) -> bool:
    """Whether the user's session imported this module from a file of their own."""
    path = getattr(module, "__file__", None)
    if not path or module.__name__ == "__main__" or isinstance(module.__loader__, Sources):
        return False
    return path.endswith(".py") and not is_installed(module.__name__, path)


def _travels_by_value(module: ModuleType) -> bool:
    return module.__name__ in ("__main__", *cloudpickle.list_registry_pickle_by_value())
