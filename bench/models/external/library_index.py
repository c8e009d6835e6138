"""Finds a library's classes by reading its source, since importing it all takes many seconds."""

import ast
import re
import typing
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from inspect import Parameter
from pathlib import Path

from bench.core.errors import Location, suggest
from bench.models.external.plugins import Reference
from bench.models.external.snapshot import find_on_path
from bench.models.params import Parameters

LIBRARIES = ("statsforecast", "sktime", "sklearn")
_CLASS = re.compile(rb"^class (?!Base)([A-Z]\w*)", re.MULTILINE)
_NO_ESTIMATORS = frozenset(("tests", "libs", "externals", "_contrib"))
_FIRST_PLACES = {"statsforecast": "models.py", "sktime": "forecasting", "sklearn": "linear_model"}


@dataclass(frozen=True)
class Outline:
    """What the driver needs to know of a statsforecast class."""

    parameters: Parameters
    uses_exog: bool


def find_class(library: str, name: str, where: Location) -> Reference:
    likely = _classes(library, _FIRST_PLACES[library])
    known = likely if name in likely else {**_classes(library, ""), **likely}
    if name not in known:
        choices = statsforecast_outlines() if library == "statsforecast" else {**likely, **known}
        raise where.error(f"{library} has no class '{name}'. {suggest(name, choices)}")
    return Reference(known[name], name)


def model_names(library: str) -> list[str]:
    return sorted(_classes(library, _FIRST_PLACES[library]))


@cache
def _classes(library: str, within: str) -> Mapping[str, str]:
    """The module of each public class."""
    root = _folder(library)
    start = root / within
    found: dict[str, str] = {}
    for file in [start] if start.is_file() else sorted(start.rglob("*.py")):
        parts = file.relative_to(root).with_suffix("").parts
        if _NO_ESTIMATORS.isdisjoint(parts):
            module = ".".join((library, *parts)).removesuffix(".__init__")
            for name in _CLASS.findall(file.read_bytes()):
                found.setdefault(name.decode(), module)
    return found


def _folder(library: str) -> Path:
    spec = find_on_path(library)
    if spec is None or spec.origin is None:
        raise Location().error(f"{library} is not installed. Run: pip install {library}")
    return Path(spec.origin).parent


@cache
def statsforecast_outlines() -> Mapping[str, Outline]:
    """Each model's signature. Importing the library here too would add seconds to every run."""
    tree = ast.parse((_folder("statsforecast") / "models.py").read_bytes())
    outlines: dict[str, Outline] = {}
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            bases = (outlines.get(ast.unparse(base)) for base in node.bases)
            inherited = next(filter(None, bases), Outline({}, False))
            parameters, uses_exog = inherited.parameters, inherited.uses_exog
            for member in node.body:
                match member:
                    case ast.FunctionDef(name="__init__"):
                        parameters = _parameters(member.args)
                    case ast.Assign([ast.Name("uses_exog")], ast.Constant(value)):
                        uses_exog = bool(value)
            outlines[node.name] = Outline(parameters, uses_exog)
    return {name: outline for name, outline in outlines.items() if not name.startswith("_")}


def _parameters(arguments: ast.arguments) -> Parameters:
    required = [None] * (len(arguments.args) - len(arguments.defaults))
    defaults = [*required, *arguments.defaults, *arguments.kw_defaults]
    pairs = list(zip([*arguments.args, *arguments.kwonlyargs], defaults, strict=True))[1:]
    return {
        argument.arg: Parameter(
            argument.arg,
            Parameter.KEYWORD_ONLY,
            default=_evaluated(default),
            annotation=_evaluated(argument.annotation),
        )
        for argument, default in pairs
    }


def _evaluated(node: ast.expr | None) -> typing.Any:
    """A default or annotation in the library's own source, or its text if it needs the library."""
    if node is None:
        return Parameter.empty
    with suppress(NameError):
        return eval(ast.unparse(node), dict(vars(typing)))
    return ast.unparse(node)
