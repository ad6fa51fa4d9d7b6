"""A figure as files, with the places of the names in it."""

import io
import warnings
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import matplotlib.style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from prefladder.report.figures.style import STYLE, label

_UNDATED: dict[str, dict[str, None]] = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}
_WHOLE = 10_000

# Left, bottom, width and height, as shares of the figure's.
Box = tuple[float, float, float, float]


class Drawn(NamedTuple):
    # By suffix.
    files: dict[str, bytes]
    places: list[tuple[str, Box]]


def drawn(draw: Callable[[], Figure], names: Collection[str], *formats: str) -> Drawn:
    streams = {each: io.BytesIO() for each in formats}
    # "default" keeps a user's matplotlibrc, with its text.usetex perhaps, out of the report.
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = draw()
        for each, stream in streams.items():
            figure.savefig(stream, format=each, metadata=_UNDATED[each])
            figure.set_layout_engine(None)
        return Drawn({each: own.getvalue() for each, own in streams.items()}, list(_places(figure, names)))


def _places(figure: Figure, names: Collection[str]) -> Iterator[tuple[str, Box]]:
    """A label may have been wrapped, or cut in the middle. One that fits two names stands for neither."""
    spelled, renderer = {name: label(name, _WHOLE) for name in names}, FigureCanvasAgg(figure).get_renderer()
    for text in (text for axes in figure.axes for text in axes.texts):
        start, cut, end = (shown := " ".join(text.get_text().split())).partition("…")
        own = [
            name
            for name, whole in spelled.items()
            if whole == shown or (cut and whole.startswith(start) and whole.endswith(end))
        ]
        if len(own) == 1:
            yield own[0], text.get_window_extent(renderer).transformed(figure.transFigure.inverted()).bounds
