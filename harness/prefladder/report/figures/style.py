"""The look that all figures share. Sizes are in inches, and type sizes in points."""

import re
import textwrap
from collections.abc import Iterable
from functools import cache

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

# A page, and a phone.
WIDTH, NARROW = 7.2, 3.9
TYPE = 8.0
LINE = 1.25 * TYPE / 72

INK, MUTED, FAINT = "#1f2328", "#6b7280", "#e5e7eb"
PREFERRED, AVOIDED = "#b2182b", "#2166ac"
# Red is preferred and blue avoided.
DIVERGING = "RdBu_r"
# From Okabe and Ito's and Paul Tol's palettes, which readers with colour blindness can tell apart.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"),
    *("#332288", "#56b4e9", "#882255", "#999933", "#444444"),
)

STYLE = {
    "font.family": "sans-serif",
    # An SVG viewer without the first falls back on a narrower face, so labels still fit.
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": TYPE,
    "text.color": INK,
    "text.parse_math": False,
    "axes.titlesize": TYPE + 1,
    "axes.titlelocation": "left",
    # A fixed place spares matplotlib from measuring every tick label to find one.
    "axes.titley": 1.0,
    "axes.labelcolor": INK,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "legend.frameon": False,
    # Journals refuse Type 3 fonts.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "prefladder",
}

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def new_figure(height: float, width: float = WIDTH) -> Figure:
    """A figure that makes room for its own labels. It is laid out once, for both file types."""
    return Figure(figsize=(width, height), layout="constrained")


def place_axes(figure: Figure, left: float, bottom: float, wide: float, high: float) -> Axes:
    """Placing axes from measured labels takes a fraction of the time of a layout engine."""
    width, height = figure.get_size_inches()
    return figure.add_axes((left / width, bottom / height, wide / width, high / height))


def value_axis(axis: Axis, values: ArrayLike, bins: int) -> tuple[float, float]:
    """Sets round ticks, and returns limits that hold zero and every finite value."""
    known = np.ma.masked_invalid(values).compressed()
    low, high = known.min(initial=0), known.max(initial=0)
    margin = 0.05 * (high - low) or 1.0
    low, high = low - margin, high + margin
    ticks = MaxNLocator(bins, steps=[1, 2, 5, 10], min_n_ticks=2).tick_values(low, high)
    ticks = ticks[(low <= ticks) & (ticks <= high)]
    axis.set_ticks(ticks, [f"{round(tick, 10):zg}".replace("-", "−") for tick in ticks])
    return low, high


def label(text: object, width: int = 32, lines: int = 1) -> str:
    """Anyone's text, fit for a figure: valid in SVG, and at most `lines` lines of `width` characters."""
    clean = " ".join(_UNPRINTABLE.sub(" ", str(text)).split())
    wrapped = textwrap.wrap(clean, width)
    if len(wrapped) <= lines:
        return "\n".join(wrapped)
    # Names in a series tend to differ at the end, so the cut is made in the middle.
    rest = clean[len(" ".join(wrapped[: lines - 1])) :].strip()
    tail = width // 3
    last = rest if len(rest) <= width else f"{rest[: width - tail - 1].rstrip()}…{rest[-tail:].lstrip()}"
    return "\n".join([*wrapped[: lines - 1], last])


def widest(labels: Iterable[str]) -> float:
    return max((_width(line) for each in labels for line in each.split("\n")), default=0.0)


@cache
def _width(line: str) -> float:
    font = FontProperties(size=TYPE)
    return float(text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]) / 72
