"""What all plots draw with: colours, points and legends. Matplotlib is imported on first use."""

from typing import Any, NamedTuple

import numpy as np

from .._extras import require
from .._states.table import StateTable
from .plot_data import Points, density
from .summary import fit_labels

MOST_MARKERS = 20_000  # Beyond this, markers hide each other and are slow to draw.
VERBATIM = {"parse_math": False, "usetex": False}  # A "$" in a user's name is not mathematics.
_GRID = (150, 200)
_SPARE_COLOURS = ("navy", "gold", "darkslategray", "crimson", "lime", "indigo", "peru", "teal", "orchid", "olive")
_NO_FIT = "silver"


class Scale(NamedTuple):
    """From the points' x to the axis's."""

    unit: float = 1.0
    zero: float = 0.0

    def __call__(self, x: Any) -> Any:
        return np.divide(x, self.unit) + self.zero


def matplotlib(module: str = "") -> Any:
    return require(f"matplotlib.{module}".rstrip("."), "plotting")


def layer_colours(count: int, first: int = 0) -> list[Any]:
    """Colours for `count` fits, from the style's own cycle as far as that goes, and then one for rows with no fit."""
    cycle = [*matplotlib().rcParams["axes.prop_cycle"].by_key().get("color", ()), *_SPARE_COLOURS]
    return [cycle[(first + i) % len(cycle)] for i in range(count)] + [_NO_FIT]


def darker(colour: Any) -> tuple[float, ...]:
    """For a line to stand out from dense points of its colour."""
    return tuple(0.6 * part for part in matplotlib("colors").to_rgb(colour))


def offset_label(label: str, origin: float) -> str:
    """The label of an axis that counts from `origin`."""
    return f"{label} {'−' if origin > 0 else '+'} {abs(origin):.20g}" if origin else label


def _draw_density(ax: Any, points: Points, scale: Scale, colours: list[Any], alpha: float | None) -> None:
    """Each cell mixes its points' colours. Opacity follows the logarithm of the count, and a lone point shows."""
    counts, across, up = density(points, _GRID)
    total = counts.sum(axis=0)
    at_least_one = np.maximum(total, 1)
    rgb = matplotlib("colors").to_rgba_array(colours)[:, :3]
    mixed = np.tensordot(counts / at_least_one, rgb, (0, 0)).clip(0, 1)
    opacity = np.where(total > 0, 0.35 + 0.65 * np.log(at_least_one) / np.log(max(total.max(), 2)), 0)
    pixels = np.dstack([mixed, opacity * (1 if alpha is None else alpha)])
    image = ax.imshow(pixels, origin="lower", extent=(*scale(across), *up), aspect="auto")
    image.sticky_edges.x[:] = image.sticky_edges.y[:] = []  # Keep the usual margins.


def draw_points(ax: Any, points: Points, scale: Scale, colours: list[Any], **style: Any) -> None:
    """As markers, which get smaller and fainter as they get more; or else as their density. `style` is scatter's."""
    count = sum(len(x) for x, _, _ in points.steps())
    if count > MOST_MARKERS:
        _draw_density(ax, points, scale, colours, style.get("alpha"))
    elif count:
        x, y, layers = map(np.concatenate, zip(*points.steps()))
        usual = {"s": np.clip(400 / count**0.5, 4, 36), "alpha": np.clip(20 / count**0.5, 0.3, 0.85), "zorder": 1.5}
        outline = {} if "marker" in style else {"linewidths": 0}  # Some markers are only an outline.
        ax.scatter(scale(x), y, c=matplotlib("colors").to_rgba_array(colours)[layers], **usual | outline | style)


def draw_legend(owner: Any, handles: list[Any], labels: list[str], **options: Any) -> None:
    """On an Axes or a Figure."""
    # Labels are set afterwards, because Matplotlib hides those that begin with "_".
    legend = owner.legend(handles, ["-"] * len(labels), fontsize="small", title_fontsize="small", **options)
    for text, label in zip(legend.get_texts(), labels):
        text.set(text=label, **VERBATIM)
    legend.get_title().set(**VERBATIM)


def name_layers(owner: Any, table: StateTable, points: Points, colours: list[Any], **place: Any) -> None:
    """A legend of the fits' keys."""
    columns = fit_labels(table, points.fits)
    labels = [", ".join(parts) for parts in zip(*columns.values())]
    if any((layers == len(points.fits)).any() for _, _, layers in points.steps()):
        labels.append("(no fit)")
    handles = [matplotlib("lines").Line2D([], [], color=c, marker="o", linestyle="") for c in colours[: len(labels)]]
    if labels:
        draw_legend(owner, handles, labels, title=", ".join(columns), **place)
