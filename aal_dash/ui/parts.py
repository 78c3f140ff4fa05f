"""Small pieces of the page. Text from users reaches the page only through `escape`."""

from html import escape
from typing import Any

import panel as pn
from panel.theme import Native

from aal_dash.viz import look, palette

THEME = {
    "palette": {"primary": {"main": palette.ACCENT}, "background": {"default": "#f4f6f8"}},
    "typography": {"fontSize": 13, "button": {"textTransform": "none"}},
    "shape": {"borderRadius": 6},
}
# The board uses Panel's classic widgets. The Material ones can miss or undo a change that the
# server makes while the browser is busy, and a live run keeps it busy.
_CONTROL = f"""
:host {{ --ink: {palette.ACCENT}; --paper: white; --edge: #b9cfdd; --pad: 5px 13px }}
:host {{ --size: 12.5px }}
.bk-btn, .bk-input {{
  font: 500 var(--size) {look.FONT} !important; color: var(--ink) !important;
  background-color: var(--paper) !important; padding: var(--pad) !important;
  border: 1px solid var(--edge) !important; box-shadow: none !important; min-height: 0 !important;
}}
.bk-btn:hover {{ --paper: #eef5fa }}
.bk-btn[disabled] {{ --ink: #9aa5b1; --edge: {palette.FAINT}; --paper: white }}
"""
_TOGGLES = f"""
.bk-btn {{ --size: 11.5px; --pad: 2px 7px; --ink: {palette.MUTED} }}
.bk-btn.bk-active {{ --ink: {palette.ACCENT}; --paper: #e0eef7 }}
"""
_LINK = ".bk-btn a { padding: 0 !important; color: inherit !important }"
_CARD = {"background": "white", "border": f"1px solid {palette.FAINT}", "border-radius": "8px"}


def html(text: str = "", **options: Any) -> pn.pane.HTML:
    styles = {"font-family": look.FONT, "color": palette.INK, **options.pop("styles", {})}
    options = {"sizing_mode": "stretch_width", "margin": (0, 10), **options}
    return pn.pane.HTML(text, styles=styles, disable_math=True, **options)


def small(text: str, colour: str = palette.MUTED) -> str:
    return f'<div style="font-size:11.5px;line-height:1.35;color:{colour}">{escape(text)}</div>'


def box(text: str, colour: str) -> str:
    if not text:
        return ""
    style = f"border-left:3px solid {colour};background:{colour}14;padding:7px 10px;margin:4px 0"
    return f'<div role="alert" style="{style};overflow-wrap:anywhere">{escape(text)}</div>'


def state(word: str, detail: str) -> str:
    """What a worker is doing."""
    colour = {"running": palette.ADDED, "starting": palette.ADDED, "failed": palette.DELETED}
    return (
        f'<div role="status" style="text-align:right"><b style="color:'
        f'{colour.get(word, palette.MUTED)}">● {word.capitalize()}</b>{small(detail)}</div>'
    )


def key(entries: list[tuple[str, str, str]]) -> str:
    """A legend of (mark, colour, name)."""
    items = (
        f'<span style="white-space:nowrap"><b style="color:{colour}">{mark}</b> '
        f"{escape(name)}</span>"
        for mark, colour, name in entries
    )
    style = "display:flex;flex-wrap:wrap;gap:0 9px;font-size:11px;max-height:34px;overflow:auto"
    return f'<div style="{style}">{"".join(items)}</div>'


def card(title: str, *body: Any, controls: tuple[Any, ...] = (), grow: float = 1) -> pn.Column:
    heading = html(
        f'<b style="font-size:13px;white-space:nowrap">{escape(title)}</b>', align="center"
    )
    return pn.Column(
        pn.Row(heading, *controls, sizing_mode="stretch_width", height=30, margin=(3, 0, 0, 0)),
        *body,
        sizing_mode="stretch_both",
        margin=4,
        styles={**_CARD, "flex": f"{grow} 1 0", "min-width": "0", "padding-bottom": "6px"},
    )


def plot(figure: Any) -> pn.pane.Bokeh:
    return pn.pane.Bokeh(figure, sizing_mode="stretch_both", margin=(0, 4), theme=look.THEME)


def control(kind: Any, *styles: str, **options: Any) -> Any:
    options = {"margin": (0, 3), "align": "center", **options}
    return kind(stylesheets=[_CONTROL, *styles], design=Native, **options)


def button(label: str, on_click: Any, **options: Any) -> Any:
    return control(pn.widgets.Button, label=label, on_click=on_click, **options)


def download(label: str, filename: str, callback: Any, **options: Any) -> Any:
    options |= {"label": label, "filename": filename, "callback": callback}
    return control(pn.widgets.FileDownload, _LINK, **options)


def offer(select: Any, options: Any, default: Any = None) -> None:
    """New options for a Select, which keeps its value if it can."""
    values = list(options.values() if isinstance(options, dict) else options)
    value = next((each for each in (select.value, default, *values) if each in values), None)
    select.param.update(options=options, value=value)


def toggles(options: Any, value: Any) -> Any:
    """Several may be on if `value` is a list, and else exactly one."""
    kind = pn.widgets.CheckButtonGroup if isinstance(value, list) else pn.widgets.RadioButtonGroup
    return control(kind, _TOGGLES, options=options, value=value, margin=(0, 6, 0, 0))
