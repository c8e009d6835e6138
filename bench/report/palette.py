"""One colour, marker and dash for each model, the same in figures and in HTML."""

from collections.abc import Sequence
from dataclasses import dataclass

COLOURS = (
    "#5544dd", "#44aa99", "#cc6677", "#55aadd", "#117733",
    "#999933", "#eeaa22", "#aa4499", "#882255",
)  # fmt: skip
"""Paul Tol's 'muted' scheme for colour-blind readers, adjusted for thin lines.

Its sand and cyan are deeper, to show on white, and its indigo is brighter, to differ from black.
"""
INK = "#1c2430"
MUTED = "#5d6875"
GRID = "#e4e7eb"

# No scheme has thirty safe colours. Each further round of the nine takes another shade, marker
# and dash, so that no model is told from another by a shade alone.
_VARIANTS = (
    (0.0, "o", "solid"),
    (-0.18, "s", "dashed"),
    (0.25, "^", "dotted"),
    (0.12, "D", "dashdot"),
)


@dataclass(frozen=True)
class ModelStyle:
    colour: str
    marker: str
    dash: str

    @property
    def on_dark(self) -> str:
        """The colour for a dark theme: the darker it is, the more white is mixed in."""
        brightness = sum(bytes.fromhex(self.colour[1:])) / (3 * 255)
        return shade(self.colour, max(0.75 - brightness, 0.0))


def model_styles(models: Sequence[str]) -> dict[str, ModelStyle]:
    """Each model's style, which depends only on its place on the roster."""
    found = {}
    for index, model in enumerate(models):
        variant, place = divmod(index, len(COLOURS))
        lightening, marker, dash = _VARIANTS[variant % len(_VARIANTS)]
        found[model] = ModelStyle(shade(COLOURS[place], lightening), marker, dash)
    return found


def shade(colour: str, lightening: float) -> str:
    """A colour mixed with that share of white, or of black where the share is negative."""
    target = 255 if lightening > 0 else 0
    mixed = (round(part + abs(lightening) * (target - part)) for part in bytes.fromhex(colour[1:]))
    return "#" + bytes(mixed).hex()
