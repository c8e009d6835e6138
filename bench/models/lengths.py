"""How a model or a transform says that a training window is too short for it."""

from bench.core.errors import FitError


def too_short(what: str, needed: int, have: int, why: str) -> FitError:
    return FitError(
        f"{what} needs at least {needed:,} training points ({why}), and this fold has {have:,}. "
        "Raise `min_train`, or use fewer origins."
    )
