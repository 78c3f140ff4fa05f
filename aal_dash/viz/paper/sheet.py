"""A figure's size, type and file. Nothing here changes Matplotlib's settings for anyone else."""

import base64
import io
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any

import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from aal_dash.core.files import replacing
from aal_dash.viz import palette

WIDTHS = {"single": 3.3, "double": 6.9}  # inches
SINGLE, DOUBLE = WIDTHS.values()
MAX_BYTES = 2_000_000
_DPI = (300, 240, 200, 150, 100, 50)  # each divides both widths into whole pixels
_EDGE = "#9aa5b1"
_STYLE: dict[str, Any] = {
    "pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "aal_dash",
    "text.parse_math": False,  # a dollar sign in a name is a dollar sign
    "font.family": ["sans-serif", "DejaVu Sans"],
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 8, "axes.titlesize": 8, "axes.labelsize": 8, "figure.labelsize": 8,
    "xtick.labelsize": 7, "ytick.labelsize": 7, "legend.fontsize": 7, "legend.title_fontsize": 7,
    "text.color": palette.INK, "axes.labelcolor": palette.INK,
    "xtick.labelcolor": palette.INK, "ytick.labelcolor": palette.INK,
    "axes.edgecolor": _EDGE, "xtick.color": _EDGE, "ytick.color": _EDGE, "axes.linewidth": 0.6,
    "xtick.major.size": 2.5, "ytick.major.size": 2.5, "xtick.major.pad": 2, "ytick.major.pad": 2,
    "xtick.major.width": 0.6, "ytick.major.width": 0.6,
    "axes.spines.top": False, "axes.spines.right": False, "axes.axisbelow": True,
    "axes.titlelocation": "left", "axes.titlepad": 3, "axes.labelpad": 2.5,
    "grid.color": palette.FAINT, "grid.linewidth": 0.5, "lines.linewidth": 1.2,
    "legend.frameon": False, "legend.handletextpad": 0.4, "legend.columnspacing": 1.1,
    "legend.borderaxespad": 0.1, "legend.borderpad": 0.35, "legend.labelspacing": 0.3,
}  # fmt: skip


@contextmanager
def styled() -> Iterator[None]:
    """Figures are both drawn and saved inside this."""
    with matplotlib.style.context(["default", _STYLE]):
        yield


@dataclass(frozen=True, eq=False)
class Picture:
    figure: Figure
    data: pd.DataFrame  # what is plotted

    def save(self, path: Path) -> None:
        """Point clouds and heat maps get fewer dots an inch if the file would be too large."""
        undated = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}.get(path.suffix)
        with replacing(path) as scratch:
            for dpi in _DPI:
                self.figure.savefig(scratch, dpi=dpi, metadata=undated)
                if scratch.stat().st_size < MAX_BYTES:
                    break

    def html(self) -> str:
        png = io.BytesIO()
        self.figure.savefig(png, dpi=200, format="png")
        source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
        return f'<img alt="" src="{source}" width="{110 * self.figure.get_figwidth():.0f}">'


def sheet(
    width: float,
    note: str,
    panels: int = 1,
    *,
    across: int = 1,
    aspect: float = 0.68,
    extra: float = 0.35,
    **shared: Any,
) -> tuple[Figure, list[Any]]:
    """Panels in rows of `across`, under a line that says what they show of which data."""
    across = max(1, min(across, panels))
    rows, lines = ceil(panels / across), textwrap.wrap(note, int(width * 21))
    height = rows * width / across * aspect + extra + 0.11 * len(lines)
    figure = Figure((width, height), layout="constrained")
    engine: Any = figure.get_layout_engine()
    engine.set(w_pad=0.025, h_pad=0.025, wspace=0.02, hspace=0.02)
    figure.suptitle("\n".join(lines), x=0.004, ha="left", fontsize=6.5, color=palette.MUTED)
    axes = list(figure.subplots(rows, across, squeeze=False, **shared).flat)
    for i in range(panels, len(axes)):
        axes[i].remove()
        axes[i - across].tick_params(labelbottom=True)
    return figure, axes[:panels]


def columns(width: float, panels: int, least: float) -> int:
    """As many panels of `least` inches in a row as fit, spread evenly over the rows."""
    return ceil(panels / ceil(panels / max(1, int(width / least))))


def name_panels(axes: Sequence[Any], titles: Sequence[str]) -> None:
    room = int(axes[0].figure.get_figwidth() / axes[0].get_gridspec().ncols * 15)
    for i, (panel, title) in enumerate(zip(axes, titles, strict=True)):
        letter = f"({chr(97 + i)}) " if 1 < len(axes) <= 26 else ""
        panel.set_title(textwrap.fill(letter + title, room))


def key(figure: Figure, entries: Sequence[tuple[str, dict[str, Any]]], title: str = "") -> None:
    """A legend under the panels, from names and the looks of their marks."""
    looks: list[dict[str, Any]] = [{"ls": "", "ms": 4, "mew": 0, **look} for _, look in entries]
    names = [name if len(name) <= 40 else f"{name[:39]}…" for name, _ in entries]
    handle = 1.0 if looks[0]["ls"] == "" else 2.2
    each = (max(map(len, names)) * 0.53 + handle + 1.5) * 7 / 72
    across = columns(figure.get_figwidth(), len(names), each)
    order = sorted(range(len(names)), key=lambda i: i % across)  # so that it reads along the rows
    figure.set_figheight(figure.get_figheight() + 0.125 * (ceil(len(names) / across) + bool(title)))
    figure.legend(
        [Line2D([], [], **looks[i]) for i in order],
        [names[i] for i in order],
        loc="outside lower center",
        ncols=across,
        handlelength=handle,
        title=title or None,
    )


def counted(axis: Any, ticks: int = 5, whole: bool = True) -> None:
    """Few ticks, with commas between the thousands."""
    axis.set_major_locator(MaxNLocator(ticks, integer=whole, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}".replace("-", "−")))


def dot_area(count: int, inches: float) -> float:
    """In square points: the more marks share a panel, the smaller each is."""
    return float(min(14, max(0.3, 22 * inches**1.5 / max(count, 1) ** 0.55)))
