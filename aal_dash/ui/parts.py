"""Small pieces of the page. Text from users reaches the page only through `escape`."""

from html import escape
from typing import Any

import panel as pn
from panel.theme import Native

from aal_dash.viz import look, palette
from aal_dash.viz.palette import themed

_LOOK = {
    "typography": {"fontSize": 13, "button": {"textTransform": "none"}},
    "shape": {"borderRadius": 6},
}
THEME = {
    mode: {"palette": {"primary": {"main": accent}, "background": {"default": page}}, **_LOOK}
    for mode, accent, page in (
        ("light", palette.ACCENT, "#f4f6f8"),
        ("dark", palette.DARK[palette.ACCENT], "#121212"),
    )
}
DARK = {f"--aal-{light[1:]}": dark for light, dark in palette.DARK.items()}
DARK["--aal-filter"] = palette.DARK_FILTER
_INK, _MUTED, _FAINT, _ACCENT, _PAPER, _LIT, _EDGE, _GREY = (
    themed(getattr(palette, name))
    for name in ("INK", "MUTED", "FAINT", "ACCENT", "PAPER", "LIT", "EDGE", "GREY")
)
# The board uses Panel's classic widgets. The Material ones can miss or undo a change that the
# server makes while the browser is busy, and a live run keeps it busy.
_CONTROL = f"""
:host {{ --ink: {_ACCENT}; --paper: {_PAPER}; --edge: {_EDGE}; --pad: 5px 13px; --size: 12.5px }}
.bk-btn, .bk-input {{
  font: 500 var(--size) {look.FONT} !important; color: var(--ink) !important;
  background-color: var(--paper) !important; padding: var(--pad) !important;
  border: 1px solid var(--edge) !important; box-shadow: none !important; min-height: 0 !important;
}}
select.bk-input {{ background-image: none !important; appearance: auto !important }}
label {{ font: 11.5px {look.FONT}; color: {_MUTED} }}
.bk-btn:hover {{ --paper: {_LIT} }}
.bk-btn[disabled] {{ --ink: {_GREY}; --edge: {_FAINT}; --paper: {_PAPER} }}
"""
_SMALL = ".bk-btn, .bk-input { --size: 11.5px; --pad: 2px 6px } select.bk-input { --pad: 1px 2px }"
_TOGGLES = f".bk-btn {{ --ink: {_MUTED} }}.bk-btn.bk-active {{ --ink: {_ACCENT}; --paper: {_LIT} }}"
_LINK = ".bk-btn a { padding: 0 !important; color: inherit !important }"
_CARD = {"background": _PAPER, "border": f"1px solid {_FAINT}", "border-radius": "8px"}
WRAP = {"flex-wrap": "wrap"}


def html(text: str = "", **options: Any) -> pn.pane.HTML:
    styles = {"font-family": look.FONT, "color": _INK, **options.pop("styles", {})}
    options = {"sizing_mode": "stretch_width", "margin": (0, 10), **options}
    return pn.pane.HTML(text, styles=styles, disable_math=True, **options)


def small(text: str, colour: str = palette.MUTED) -> str:
    style = f"font-size:11.5px;line-height:1.35;color:{themed(colour)}"
    return f'<div style="{style}">{escape(text)}</div>'


def box(text: str, colour: str) -> str:
    if not text:
        return ""
    style = f"border-left:3px solid {colour};background:{colour}14;padding:7px 10px;margin:4px 0"
    return f'<div role="alert" style="{style};overflow-wrap:anywhere">{escape(text)}</div>'


def progress(text: str, share: float | None = None) -> str:
    """With no share, the bar only moves."""
    value = "" if share is None else f'value="{share:.2f}"'
    style = f"display:block;width:100%;height:7px;accent-color:{_ACCENT}"
    return f'{small(text)}<progress {value} style="{style}"></progress>'


def state(word: str, detail: str, share: float | None = None) -> str:
    """What a worker is doing."""
    waiting = bool(detail) and word in ("running", "starting", "pausing")
    colour = {"running": palette.ADDED, "starting": palette.ADDED, "failed": palette.DELETED}
    return (
        f'<div role="status" style="text-align:right"><b style="color:'
        f'{colour.get(word, _MUTED)}">● {word.capitalize()}</b>'
        f"{progress(detail, share) if waiting else small(detail)}</div>"
    )


def key(entries: list[tuple[str, str, str]]) -> str:
    """A legend of (mark, colour, name)."""
    items = (
        f'<span style="white-space:nowrap"><b style="color:{colour};filter:{palette.FILTER}">'
        f"{mark}</b> "
        f"{escape(name)}</span>"
        for mark, colour, name in entries
    )
    style = "display:flex;flex-wrap:wrap;gap:0 9px;font-size:11px;max-height:34px;overflow:auto"
    return f'<div style="{style}">{"".join(items)}</div>'


def title(text: str) -> str:
    return f'<b style="font-size:13px;white-space:nowrap">{escape(text)}</b>'


def heading(text: str) -> pn.pane.HTML:
    options = {"sizing_mode": None, "align": "center", "margin": (2, 4, 2, 0)}
    return html(title(text), styles={"flex": "1 0 auto"}, **options)


def card(
    name: Any,
    *body: Any,
    controls: tuple[Any, ...] = (),
    grow: float = 1,
    basis: int = 0,
    height: str = "",
) -> pn.Column:
    """In a `row`, cards wrap where they would be narrower than their `basis`."""
    top = heading(name) if isinstance(name, str) else name
    styles = {**_CARD, "flex": f"{grow} 1 {basis}px", "min-width": "0", "padding-bottom": "6px"}
    styles |= {"height": height, "min-height": "0", "overflow": "hidden"} if height else {}
    above = {**WRAP, "row-gap": "3px", "flex": "none", "justify-content": "flex-end"}
    line = pn.Row(top, *controls, sizing_mode="stretch_width", margin=(5, 5, 3, 10), styles=above)
    # A nominal height keeps a plot's stretching from spreading to the page. The styles override it.
    size = (
        {"sizing_mode": "stretch_width", "height": 1} if height else {"sizing_mode": "stretch_both"}
    )
    return pn.Column(line, *body, margin=4, styles=styles, **size)


def row(*cards: Any, **options: Any) -> pn.Row:
    return pn.Row(*cards, sizing_mode="stretch_width", styles={**WRAP, "flex": "none"}, **options)


def plot(figure: Any) -> pn.pane.Bokeh:
    figure.styles = {"filter": palette.FILTER}
    return pn.pane.Bokeh(figure, sizing_mode="stretch_both", margin=(0, 4), theme=look.THEME)


def control(kind: Any, *styles: str, **options: Any) -> Any:
    small = bool(options.pop("small", False))
    options = {"margin": (0, 2 if small else 3), "align": "center", **options}
    return kind(stylesheets=[_CONTROL, *styles, *[_SMALL] * small], design=Native, **options)


def button(label: str, on_click: Any, **options: Any) -> Any:
    return control(pn.widgets.Button, label=label, on_click=on_click, **options)


def download(label: str, filename: str, callback: Any, **options: Any) -> Any:
    options |= {"label": label, "filename": filename, "callback": callback}
    return control(pn.widgets.FileDownload, _LINK, **options)


def offer(select: Any, options: Any, default: Any = None, wanted: Any = None) -> None:
    """New options for a Select, which keeps its value if it can and none other is `wanted`."""
    values = list(options.values() if isinstance(options, dict) else options)
    value = next(
        (each for each in (wanted, select.value, default, *values) if each in values), None
    )
    select.param.update(options=options, value=value)


def toggles(options: Any, value: Any, large: bool = False) -> Any:
    """Several may be on if `value` is a list, and else exactly one."""
    kind = pn.widgets.CheckButtonGroup if isinstance(value, list) else pn.widgets.RadioButtonGroup
    roomy = ".bk-btn { --pad: 3px 14px }" * large
    return control(kind, _TOGGLES, roomy, options=options, value=value, small=not large)
