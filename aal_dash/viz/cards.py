"""An item as a person sees it: its image, its drawn molecule or its row. All text is escaped."""

import base64
import io
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from aal_dash import molecules
from aal_dash.core.errors import Error
from aal_dash.core.task import Task
from aal_dash.viz import palette, tables


def picture(task: Task, row: int, size: int) -> str:
    """At most `size` pixels high, or "" for an item that has none."""
    if task.inputs().images:
        image = _original(task, row, size) if size > task.x.shape[2] else None
        stored = task.x[row]
        image = image or Image.fromarray(
            np.moveaxis(stored, 0, 2) if len(stored) == 3 else stored[0]
        )
        image.convert("RGB").save(png := io.BytesIO(), "PNG")
        sharp = "image-rendering:pixelated;" * (4 * image.height < size or image.height <= 32)
        return _img("png", png.getvalue(), f"height:{size}px;{sharp}")
    if smiles := tables.items(task, [row]).iloc[0].get("smiles"):
        svg = molecules.drawing(smiles, 3 * max(size // 2, 70), max(size, 140))  # or lines crowd
        return _img("svg+xml", svg.encode(), f"height:{size}px;")
    return ""


def fields(item: "dict[Any, Any]", size: int = 13) -> str:
    name_style = f"color:{palette.themed(palette.MUTED)};vertical-align:top;"
    name_style += f"padding:{size - 11}px {size}px {size - 11}px 0"
    rows = (
        f'<tr><td style="{name_style}">'
        f'{escape(str(name))}</td><td style="overflow-wrap:anywhere">{escape(_short(value))}'
        "</td></tr>"
        for name, value in item.items()
    )
    return f'<table style="font-size:{size}px;border-collapse:collapse">{"".join(rows)}</table>'


def _short(value: Any) -> str:
    text = str(value)
    return text if len(text) <= 120 else f"{text[:119]}…"


def _original(task: Task, row: int, size: int) -> Image.Image | None:
    """The run's copy is small, so the file is shown while it is still there."""
    from aal_dash.reading.images import opened, upright

    folder = Path(task.reading.get("folder", ""))
    if "folder" in task.reading and folder.is_dir():
        with suppress(Error), opened(str(task.pool.ids[row]), folder.joinpath) as image:
            shown = upright(image, (size, size))
            shown.thumbnail((2 * size, size))
            return shown
    return None


def _img(kind: str, data: bytes, style: str) -> str:
    source = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    style += "max-width:100%;object-fit:contain;display:block;margin:0 auto"
    return f'<img alt="" src="{source}" style="{style}">'
