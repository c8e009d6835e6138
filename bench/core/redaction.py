"""Keeps secrets and absolute paths out of a run folder, which people commit and mail.

In the stored config a secret becomes `<secret>`, and the folder of an absolute path becomes a
placeholder such as `<folder 1>`. In messages and notes the folder is simply left out. A secret is a
parameter that its entry lists under `secrets`, or that looks like one by its name or its form.
"""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any

SECRET = "<secret>"
PLACEHOLDER = re.compile(r"(<folder \d+>)[/\\]*([^:'\"\n]*)")
"""A folder's placeholder, and the rest of the path."""

_SECRET_WORDS = (
    r"secret|passw|passphrase|pwd|credential|token(?!i[sz])|auth(?!or\b|ors)|bearer|cookie"
    r"|signature|licen[cs]e|(?:api|access|private|account|subscription|app)[-_ ]?key"
)
_SECRET_NAME = re.compile(rf"{_SECRET_WORDS}|^(?:pass|pw|pat|sig)$", re.IGNORECASE)
_KEY_NAME = re.compile(r"key$", re.IGNORECASE)
_SHORTEST_KEY = 12
"""A parameter called `key` or `sort_key` is more likely a column's name, if it is shorter."""
_SECRET_INSIDE = re.compile(
    r"://[^/\s:@]*:([^/\s]+)@"  # the password of a URL
    r"|://([^/\s:@]{16,})@"  # a token in its place
    rf"|(?:{_SECRET_WORDS}|[?&](?:key|sig|code))\w*['\"]?\s*[=:]\s*['\"]?([^\s&;,'\")]+)"
    r"|\b((?:sk|pk|hf|ghp|xox[a-z]|nixak)[-_][\w-]{12,})",  # keys that announce themselves
    re.IGNORECASE,
)
_SHORTEST_IN_PROSE = 4
"""A shorter secret is not sought in messages, where it would match by chance."""
_ROOT = re.compile(r"(?:(?<![\w./\\~>)\]*-])|(?<=//))(?:[A-Za-z]:[\\/]+|/(?!/)|\\\\+(?=\w))")
_COMPONENT = re.compile(r"[^\\/\n]{1,255}[\\/]+")


class Redaction:
    """A config as a run folder may hold it, and the means to clean any other text likewise."""

    def __init__(self, config: Mapping[str, Any], base: Path) -> None:
        """`config` is plain data, and `base` is the folder that its paths are relative to."""
        self._base = base.resolve()
        self._secrets: set[str] = set()
        self._files: dict[str, str] = {}
        self.folders: dict[str, str] = {}
        """What each placeholder stands for."""
        self.config = {
            **config,
            "datasets": [self._dataset(entry) for entry in config["datasets"]],
            "models": [self._model(entry) for entry in config["models"]],
        }
        if "metrics" in config:
            self.config["metrics"] = [self._with_placeholders(each) for each in config["metrics"]]

    def text(self, text: str) -> str:
        """A message or a note, without the config's secrets and without absolute folders."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            if len(secret) >= _SHORTEST_IN_PROSE:
                text = text.replace(secret, SECRET)
        text = _replace_folders(text, lambda folder: "")
        for spelling, name in self._files.items():
            text = text.replace(spelling, name)
        return text.encode(errors="replace").decode()

    def _dataset(self, entry: dict[str, Any]) -> dict[str, Any]:
        """A dataset's entry without absolute paths.

        Its files are never read again, so their names will do.
        """
        entry, here = dict(entry), Path.cwd()
        for key in entry.keys() & {"path", "test_path"}:
            if (path := Path(entry[key])).anchor:
                inside = self._inside_base(path) if self._base != here else None
                entry[key] = (inside or PurePath(path.name)).as_posix()
                if path.is_relative_to(here):  # as the reader's notes spell it
                    self._files[str(path.relative_to(here))] = entry[key]
        return entry

    def _model(self, entry: dict[str, Any]) -> dict[str, Any]:
        entry = dict(entry)
        if "params" in entry:
            entry["params"] = self.params(entry["params"], entry.get("secrets", ()))
        return entry | {"model": self._with_placeholders(entry["model"])}

    def params(self, params: Mapping[str, Any], secrets: Collection[str]) -> dict[str, Any]:
        """An entry's parameters as they may be stored. `secrets` names those to withhold whole."""
        return {
            name: self._withheld(value) if name in secrets else self._parameter(value, name)
            for name, value in params.items()
        }

    def _withheld(self, value: Any) -> str:
        """The mark of a secret. From now on, `text` takes every part of the value out too."""
        if isinstance(value, dict | list | tuple):
            for part in value.values() if isinstance(value, dict) else value:
                self._withheld(part)
        else:
            text = str(value)
            self._secrets |= {text, text.rpartition(" ")[2]}  # as in 'Bearer abc123'
        return SECRET

    def _parameter(self, value: Any, name: str) -> Any:
        """The value, less what looks like a secret. All that lies under a secret's name is one."""
        value = str(value) if isinstance(value, PurePath) else value
        named_secret = bool(_SECRET_NAME.search(name))
        if isinstance(value, dict):
            return {
                k: self._parameter(v, name if named_secret else str(k)) for k, v in value.items()
            }
        if isinstance(value, list):
            return [self._parameter(item, name) for item in value]
        long_number = type(value) is int and value >= 10**5 and not name.lower().endswith("tokens")
        if not (isinstance(value, str) or named_secret and long_number) or value == "":
            return value
        text = str(value)
        if named_secret or _KEY_NAME.search(name) and len(text) >= _SHORTEST_KEY:
            return self._withheld(text)
        for match in _SECRET_INSIDE.finditer(text):
            self._secrets.add(secret := match[match.lastindex or 0])
            text = text.replace(secret, SECRET)
        return self._with_placeholders(text)

    def _with_placeholders(self, text: str) -> str:
        """The text with a placeholder for each absolute folder, which `folders` then explains."""

        def placeholder(found: str) -> str:
            inside = self._inside_base(Path(found))
            folder = str(Path(found) if inside is None else self._base)
            known = {value: key for key, value in self.folders.items()}
            name = known.get(folder, f"<folder {len(known) + 1}>")
            self.folders[name] = folder
            return "/".join((name, *(inside.parts if inside else ()), ""))

        return _replace_folders(text, placeholder)

    def _inside_base(self, path: Path) -> Path | None:
        path = path.resolve()
        return path.relative_to(self._base) if path.is_relative_to(self._base) else None


def with_folders(text: str, original: Mapping[str, str], others: Sequence[Path]) -> str:
    """Put folders back for the placeholders: the original, or else another that has the file.

    A placeholder stays if there is neither.
    """

    def restored(match: re.Match[str]) -> str:
        name, rest = match.groups()
        first = [Path(original[name])] if name in original else []
        having = (folder for folder in (*first, *others) if (folder / rest).exists())
        folder = next(having, first[0] if first else None)
        return match[0] if folder is None else f"{folder.resolve()}{os.sep}{rest}"

    return PLACEHOLDER.sub(restored, text)


def way_to(base: Path, folder: Path) -> str | None:
    """The relative path from a run folder to `base`, unless it would spell out where that lies."""
    base, folder, home = base.resolve(), folder.resolve(), Path("~").expanduser().resolve()
    shared = next((up for up in (folder, *folder.parents) if base.is_relative_to(up)), None)
    if shared is None or shared == shared.parent:
        return None
    if base.is_relative_to(home) and not shared.is_relative_to(home):
        return None
    return Path(os.path.relpath(base, folder)).as_posix()


def _replace_folders(text: str, replacement: Callable[[str], str]) -> str:
    pieces, done = [], 0
    for start, stop in _folder_spans(text):
        pieces += [text[done:start], replacement(text[start:stop])]
        done = stop
    return "".join(pieces) + text[done:]


def _folder_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where the folders of absolute paths stand in a text, each with its closing separator.

    A folder is one that exists here. That finds the end of a name with spaces in it, and spares
    text that only looks like a path, such as the id `/products/shoes`.
    """
    position = 0
    while root := _ROOT.search(text, position):
        start, position = root.span()
        stop = position if root[0][0].isalpha() else start
        while component := _COMPONENT.match(text, position):
            if _is_folder(text[start : component.end()]):
                stop = component.end()
            elif not (stop == start and root[0][0] == "\\"):  # a server is no folder, its share is
                break
            position = component.end()
        if stop > start:
            yield start, stop
        position = max(stop, root.end())


@lru_cache(maxsize=4096)
def _is_folder(text: str) -> bool:
    return os.path.isdir(text)  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
