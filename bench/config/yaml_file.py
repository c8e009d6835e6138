"""A YAML file as plain data, with the line of every key.

Values stay text for the schema to convert, so that the id `007` or the country `NO` survives.
Only under `params` and `grid`, where no schema knows the types, are they typed as in YAML 1.2.
"""

import re
from pathlib import Path
from typing import Any

import yaml

from bench.core.errors import InputError, KeyPath, Location

MOST_BYTES = 1_000_000
MOST_VALUES = 100_000
MOST_DEPTH = 30

_TYPED_KEYS = {"params", "grid"}
_NAMES_KEY = "of"
"""A combination's members are names, which stay text as the roster's own do."""
_NULLS = {"", "~", "null", "Null", "NULL"}
_BOOLEANS = {"true": True, "false": False}
_INTEGER = re.compile(r"[-+]?(0|[1-9]\d{0,30})")
_FLOAT = re.compile(r"[-+]?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+)")


def read_yaml(path: Path) -> tuple[Any, Location]:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path}: a config may have at most {MOST_BYTES:,} bytes.")
        root = yaml.compose(path.read_text(encoding="utf-8-sig"), yaml.SafeLoader)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError(f"{path}: a config may nest at most {MOST_DEPTH} deep.") from None
    except yaml.YAMLError as error:
        raise InputError(_syntax_message(path, error)) from None
    if root is None:
        raise InputError(f"{path}: the config is empty. Start with `datasets: [air_passengers]`.")
    reader = _Reader(str(path))
    return reader.read(root, ()), Location(str(path), reader.lines)


def _syntax_message(path: Path, error: yaml.YAMLError) -> str:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return f"{path}: this is not valid YAML: {str(error).splitlines()[0]}."
    context = ""
    if error.context and error.context_mark:
        context = f" ({error.context}, from line {error.context_mark.line + 1})"
    return (
        f"{path}, line {error.problem_mark.line + 1}: this is not valid YAML: {error.problem}"
        f"{context}. Indent with spaces, close brackets, and quote text that has : # or [ in it."
    )


class _Reader:
    def __init__(self, file: str) -> None:
        self.file = file
        self.lines: dict[KeyPath, int] = {}
        self.values = 0

    def error(self, node: yaml.Node, message: str) -> InputError:
        return InputError(f"{self.file}, line {node.start_mark.line + 1}: {message}")

    def count(self, node: yaml.Node, depth: int) -> None:
        self.values += 1
        if self.values > MOST_VALUES or depth > MOST_DEPTH:
            raise self.error(
                node,
                f"with its aliases expanded, a config may hold at most {MOST_VALUES:,} values "
                f"and nest at most {MOST_DEPTH} deep. Use fewer aliases.",
            )

    def read(self, node: yaml.Node, path: KeyPath) -> Any:
        self.count(node, len(path))
        if node.tag.startswith(("!", "tag:yaml.org,2002:python")):
            raise self.error(node, f"a config cannot use the tag '{node.tag}'. Write plain values.")
        if isinstance(node, yaml.ScalarNode):
            return _scalar(node, path)
        if isinstance(node, yaml.SequenceNode):
            entries = {index: (item, item) for index, item in enumerate(node.value)}
        else:
            entries = self.entries(node, len(path))
        self.lines |= {(*path, key): at.start_mark.line + 1 for key, (at, _) in entries.items()}
        values = {key: self.read(value, (*path, key)) for key, (_, value) in entries.items()}
        if isinstance(node, yaml.SequenceNode):
            return list(values.values())
        if _TYPED_KEYS.isdisjoint(path[:-1]):
            return values
        return {_scalar(at, path): values[key] for key, (at, _) in entries.items()}

    def entries(self, node: yaml.Node, depth: int) -> dict[Any, tuple[yaml.Node, yaml.Node]]:
        """A mapping's key and value nodes by key, with `<<` merged in."""
        if not isinstance(node, yaml.MappingNode):
            raise self.error(node, "`<<` takes keys and values, or a list of them.")
        own: dict[Any, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            self.count(key, depth)
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(key, "a key must be a plain name. Remove the brackets.")
            if key.value in own:
                first = own[key.value][0].start_mark.line + 1
                raise self.error(key, f"duplicate key '{key.value}' (see line {first}). Keep one.")
            own[key.value] = (key, value)
        if "<<" in own:
            _, merged = own.pop("<<")
            for source in merged.value if isinstance(merged, yaml.SequenceNode) else [merged]:
                own = self.entries(source, depth + 1) | own
        return own


def _scalar(node: Any, path: KeyPath) -> Any:
    text = node.value
    if node.style:
        # JSON escapes an emoji as two surrogates, which PyYAML leaves apart.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if _TYPED_KEYS.isdisjoint(path) or _NAMES_KEY in path:
        may_be_null = path and isinstance(path[-1], str) and path[-1] != "na_values"
        return None if text == "" or (may_be_null and text in _NULLS) else text
    if text in _NULLS:
        return None
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text):
        return float(text)
    return _BOOLEANS.get(text.lower(), text)
