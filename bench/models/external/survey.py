"""Reads a plugin's bytecode for what it imports, and for signs that it reads the outside world.

The cache's key holds code and no more. So a plugin that may read a data file, a database or the
environment is not cached. A false alarm costs time, and a miss would cost a wrong number.
"""

import dis
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType

from bench.models.external.snapshot import CORE_LIBRARIES, Source, Sources

_SAFE_STANDARD = """
    __future__ abc array bisect builtins calendar cmath collections concurrent contextlib copy
    copyreg dataclasses datetime decimal enum fractions functools gc hashlib heapq inspect
    itertools json logging math multiprocessing numbers operator os pathlib posix posixpath pprint
    random re reprlib signal statistics string struct sys textwrap thread threading time traceback
    types typing warnings weakref zlib zoneinfo"""
_SAFE_LIBRARIES = """
    annotated_types arch attr attrs cloudpickle coreforecast dateutil joblib matplotlib pmdarima
    polars pydantic skbase tqdm typing_extensions utilsforecast"""
_LOADERS = frozenset(
    {"catboost", "darts", "lightgbm", "mlforecast", "neuralforecast", "prophet", "skforecast"}
    | {"sktime", "torch", "xgboost"}
)
"""Their constructors may take a saved model's path, under any parameter name."""
_COMPUTING = CORE_LIBRARIES | _LOADERS | {*_SAFE_STANDARD.split(), *_SAFE_LIBRARIES.split()}
"""Modules that only compute, unless a name below is used. Any other may be a client of anything."""

_READING_BUILTINS = frozenset(("__import__", "eval", "exec", "globals", "input", "open"))
_READING_ATTRIBUTE = re.compile(
    r"(read|load|fetch|scan|download|open)(_\w+|txt|mat|link|lines?)?|genfromtxt|from(file|regex)"
    r"|from_(pretrained|file|csv|json)|memmap|(mm|im)read|\w*(File|Source|Store|Reader)|netcdf_file"
    r"|get_rdataset|webuse|connect|environb?|getenvb?|expandvars|argv|stdin|system|popen|i?glob"
    r"|rglob|listdir|scandir|iterdir|walk|l?stat|exists|is_?(file|dir)|get(size|mtime|cwd)|access"
    r"|now|utcnow|today|localtime|gmtime|import_module"
)
_WRITING_MODE = re.compile(r"[wax][bt]?")
_LONGEST_PATH = 1000
_FILE_NAME = re.compile(r".*\w[./\\]\w.*(?<!\.py)(?<!\.pyc)")


@dataclass
class Survey:
    sources: Sources
    libraries: set[str] = field(default_factory=set)
    """The top-level modules imported that are not in the snapshot."""
    readers: list[str] = field(default_factory=list)
    """The names used that read from outside."""
    texts: set[str] = field(default_factory=set)
    _read: set[str] = field(default_factory=set)

    def read_sources(self) -> None:
        """Grow the snapshot until it holds each local module that one in it may import."""
        while unread := self.sources.files.keys() - self._read:
            for name in sorted(unread):
                self._read.add(name)
                source = self.sources.files[name]
                package = name.rpartition(".")[0] if source.folders is None else name
                with suppress(SyntaxError, ValueError):  # importing it will say so
                    self.read_code(source.compiled(), package)

    def read_package(self, name: str, files: list[Path]) -> None:
        """An installed package, as far as is needed to judge it."""
        for file in files:
            if self.readers:
                break
            with suppress(SyntaxError, ValueError):
                self.read_code(Source(str(file), file.read_bytes()).compiled(), name)
        if files:
            self.libraries.discard(name)

    def read_code(self, code: CodeType, package: str) -> None:
        for steps in _instructions(code):
            for at, step in enumerate(steps):
                if step.opname == "IMPORT_NAME":
                    level, members = steps[at - 2].argval, steps[at - 1].argval or ()
                    with suppress(ImportError):  # beyond the top package, as running it will say
                        self.note_import(resolve_name("." * level + step.argval, package), members)
                elif step.opname == "LOAD_CONST":
                    values = step.argval if isinstance(step.argval, tuple) else (step.argval,)
                    self.texts.update(value for value in values if isinstance(value, str))
                elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval == "__file__":
                    self.texts.add("__file__")
                elif _reads(step) and not _opens_to_write(step, steps):
                    self.readers.append(step.argval)

    def note_import(self, module: str, members: tuple[str, ...] = ()) -> None:
        top = module.partition(".")[0]
        if source := self.sources.add(module):
            if members == ("*",):
                members = tuple(f.stem for d in source.folders or () for f in Path(d).glob("*.py"))
            for member in members:
                self._take(f"{module}.{member}")
        elif top in self.sources.files:
            self._take(module)
        else:
            self.libraries.add(top)
            if members == ("*",) and top != "math":
                self.readers.append(f"from {module} import *")

    def note_member(self, module: str, name: str) -> None:
        """A library's function or class that a notebook's function refers to."""
        self.libraries.add(module.partition(".")[0].lstrip("_"))  # _operator is operator
        if _READING_ATTRIBUTE.fullmatch(name):
            self.readers.append(name)

    def doubt(self) -> str:
        """Why the forecasts may depend on more than the code and the task, or ''."""
        if readers := [*self.readers, *sorted(self.texts & {"now", "today"})]:
            return f"it uses `{readers[0]}`, and so may read what the cache cannot see"
        if unknown := self.libraries - _COMPUTING:
            return f"it imports {min(unknown)}, which may read what the cache cannot see"
        if self.libraries & _LOADERS:
            for text in sorted(self.texts):
                if text == "__file__" or self._names_a_file(text):
                    return f"it names {text}, which may change without the cache's knowledge"
        return ""

    def _take(self, module: str) -> None:
        if not self.sources.add(module) and self.sources.locate(module):
            self.libraries.add(module)  # compiled, so there is no source to hash

    def _names_a_file(self, text: str) -> bool:
        if len(text) > _LONGEST_PATH or not _FILE_NAME.fullmatch(text):
            return False
        with suppress(OSError, RuntimeError, ValueError):
            path = Path(text).expanduser()
            return any((folder / path).exists() for folder in (".", *self.sources.folders))
        return False


def has_relative_import(code: CodeType) -> bool:
    return any(
        step.opname == "IMPORT_NAME" and steps[at - 2].argval
        for steps in _instructions(code)
        for at, step in enumerate(steps)
    )


def _instructions(code: CodeType) -> Iterator[list[dis.Instruction]]:
    """The steps of this code, and of each function and class in it."""
    yield [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _reads(step: dis.Instruction) -> bool:
    if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
        return step.argval in _READING_BUILTINS
    is_attribute = step.opname in ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")
    return is_attribute and bool(_READING_ATTRIBUTE.fullmatch(step.argval))


def _opens_to_write(step: dis.Instruction, steps: list[dis.Instruction]) -> bool:
    """Keeping a log changes no forecast: each `open` on this line has a mode such as 'a'."""
    if step.argval != "open" or step.positions is None:
        return False
    line = [s for s in steps if s.positions and s.positions.lineno == step.positions.lineno]
    constants = [str(s.argval) for s in line if s.opname == "LOAD_CONST"]
    modes = sum(bool(_WRITING_MODE.fullmatch(constant)) for constant in constants)
    return modes >= sum(s.argval == "open" for s in line)
