"""`bench.init`: a first config for a data file."""

from pathlib import Path
from typing import Any

from bench.config.load import config_for, is_yaml
from bench.core.errors import InputError
from bench.data.starter import starter_config


def init(data: str | Path, *, out: str | Path | None = None, **keys: Any) -> Path:
    """Write a commented config for a data file, by default `<its name>.yaml`. Never overwrites."""
    if is_yaml(data):
        raise InputError(f"{data} is a config already. Name a data file.")
    config = config_for(Path(data), keys)
    path = Path(out or f"{config.name}.yaml")
    if not is_yaml(path):
        raise InputError(f"{path}: a config's name ends in .yaml.")
    text = starter_config(config.datasets[0], path.parent)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(
            f"{path}: cannot write it: {error.strerror}. Choose another name with --out."
        ) from None
    return path
