"""`bench.init`: a first config for a data file."""

from pathlib import Path
from typing import Any

from bench.config.load import is_yaml, load_config
from bench.core.errors import InputError
from bench.core.files import output_file
from bench.core.text import legal_name
from bench.data.starter import starter_config


def init(
    data: str | Path, *, out: str | Path | None = None, force: bool = False, **keys: Any
) -> Path:
    """Write a commented config for a data file, by default `<its name>.yaml`.

    A config is the user's own as soon as it is written, so only `force` replaces one.
    """
    if is_yaml(data):
        raise InputError(f"{data} is a config already. Name a data file.")
    config = load_config(Path(data), keys, top_level=False)
    path = Path(out or legal_name(f"{config.name}.yaml"))
    if not is_yaml(path):
        raise InputError(f"{path}: a config's name ends in .yaml.")
    text = starter_config(config.datasets[0], path.parent)
    with output_file(path, force, replaceable=False) as temporary:
        temporary.write_text(text, encoding="utf-8")
    return path
