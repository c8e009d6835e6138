"""Small facts that this machine keeps between commands, in the user's state folder.

There they do not clutter a folder of results, and do not travel with it when it is shared.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_state_path


def remember(topic: str, key: str, value: Any) -> None:
    """Keep `value` as JSON. No data is lost without it, so a failure to write is no error."""
    with suppress(OSError):
        path = _path_of(topic, key)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(value), encoding="utf-8")


def recall(topic: str, key: str) -> Any:
    """What `remember` kept on this machine, or None."""
    try:
        return json.loads(_path_of(topic, key).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return None


def _path_of(topic: str, key: str) -> Path:
    name = hashlib.sha256(os.fsencode(key)).hexdigest()[:32]
    return user_state_path("forebench", appauthor=False) / topic / name
