"""The item under the pointer, the search box, and the selection's gallery and table."""

import io
from html import escape
from typing import Any

import numpy as np
import panel as pn
from bokeh.models import Div

from aal_dash.ui import parts
from aal_dash.ui.items import Items
from aal_dash.ui.view_card import Desk
from aal_dash.viz import inspection, palette
from aal_dash.viz.files import to_csv

PAGE = 48
_PREVIEW = 8
_HINT = (
    "Point at an item to see it, and click to keep it. To select, drag a lasso or click a bar or "
    "an arc. ← and → move the round."
)
_SCROLLS = {"overflow": "auto", "min-height": "0", "flex": "1 1 0"}
_TABLE = f"""
table {{ border-collapse: collapse; font-size: 11.5px; white-space: nowrap; width: 100% }}
th, td {{ text-align: left; padding: 2px 8px 2px 0 }}
th {{ position: sticky; top: 0; background: {palette.themed(palette.PAPER)};
  color: {palette.themed(palette.MUTED)}; font-weight: 400 }}
tr[data-row] {{ cursor: pointer; border-top: 1px solid {palette.themed(palette.FAINT)} }}
tr[data-row]:hover {{ background: {palette.themed(palette.LIT)} }}
"""


class Inspector:
    def __init__(self, desk: Desk, items: Items, **size: Any) -> None:
        self._desk, self._items = desk, items
        self.hovered: int | None = None
        self._relay = Div(visible=False)  # its tags carry the pointer from tiles and table rows
        self._relay.on_change("tags", lambda attr, old, new: self._pointed(*new[:2]))
        wide = {"sizing_mode": "stretch_width"}
        self._search = parts.control(
            pn.widgets.TextInput, small=True, placeholder="Find an id", width=175
        )
        self._search.param.watch(self._find, "enter_pressed")
        self._item, self._said = parts.html(styles=_SCROLLS), parts.html()
        self._lines = pn.Row(
            parts.button("Select its drug", lambda _: self._line(0), small=True),
            parts.button("Select its target", lambda _: self._line(1), small=True),
            margin=(3, 7, 0, 7),
        )
        self._count, self._preview = parts.html(align="center"), parts.html()
        csv = parts.download("CSV", "selection.csv", self._csv, small=True)
        clear = parts.button("Clear", lambda _: desk.clear(), small=True)
        self._selected = pn.Column(
            pn.Row(self._count, csv, clear, margin=(5, 5, 3, 0), **wide), self._preview, **wide
        )
        body = (
            self._said,
            self._item,
            self._lines,
            self._selected,
            pn.pane.Bokeh(self._relay, margin=0),
        )
        self.card = parts.card("Item", *body, controls=(self._search,), **size)

    def show(self) -> None:
        scene, selection = self._desk.scene, self._desk.scene.selection
        self.show_item()
        self._lines.visible = scene.focus is not None and scene.story.pool.pairs is not None
        self._selected.visible = selection is not None
        if selection:
            count = parts.title(f"{len(selection.rows):,} selected")
            self._count.object = f"<div data-selected>{count}</div>{parts.small(selection.about)}"
            self._preview.object = self.gallery(
                inspection.browsed(scene, selection.rows)[:_PREVIEW], 32
            )

    def show_item(self) -> None:
        scene = self._desk.scene
        row = scene.focus if self.hovered is None else self.hovered
        if row is None:
            picks = "" if scene.selection else self.pointable(inspection.picks(scene), hover=False)
            self._item.object = parts.small(_HINT) + picks
            return
        text = inspection.item(scene, row, self._items.task, self._items.picture(row, 112))
        self._item.object = self._waiting() + text

    def gallery(self, rows: Any, size: int) -> str:
        pictures = [self._items.picture(int(row), size) for row in rows]
        width = size * 3 // 2 if size < 40 or not any("png" in p[:40] for p in pictures) else size
        tiles = inspection.gallery(self._desk.scene, rows, pictures, width)
        return self._waiting() + self.pointable(tiles)

    def pointable(self, html: str, hover: bool = True) -> str:
        def relay(kind: str) -> str:
            row = "+(event.target.closest('[data-row]')?.dataset.row ?? -1)" if kind else "-1"
            tags = f"'{kind}', {row}" + ", Date.now()" * (kind == "tap")
            model = f"page.get_model_by_id('{self._relay.id}')"
            return f"for (const page of Bokeh.documents) {model}?.setv({{tags: [{tags}]}})"

        events = {"onclick": relay("tap")}
        events |= {"onmouseover": relay("hover"), "onmouseleave": relay("")} if hover else {}
        handlers = " ".join(f'{name}="{escape(code)}"' for name, code in events.items())
        return f"<div {handlers}>{html}</div>"

    def _waiting(self) -> str:
        if self._items.loading:
            return parts.progress("Loading the items")
        return parts.small(self._items.trouble) if self._items.trouble else ""

    def _pointed(self, kind: str, row: int) -> None:
        item = row if 0 <= row < len(self._desk.scene.story.pool) else None
        (self._desk.focus if kind == "tap" else self._desk.hover)(item)

    def _find(self, _: Any) -> None:
        text = (self._search.value_input or self._search.value).strip()
        found = inspection.find(self._desk.scene.story.pool, text) if text else None
        missing = found is not None and not len(found.rows)
        self._said.object = parts.small(f"No id contains {text}.") if missing else ""
        if found and len(found.rows) == 1:
            self._desk.focus(int(found.rows[0]))
        elif not missing:
            self._desk.select(found)

    def _line(self, side: int) -> None:
        pool, row = self._desk.scene.story.pool, self._desk.scene.focus
        if pool.pairs is not None and row is not None:
            self._desk.select(inspection.line(pool, side, pool.pairs[row, side]))

    def _csv(self) -> io.BytesIO:
        scene = self._desk.scene
        rows = scene.selection.rows if scene.selection else scene.train[:0]
        return io.BytesIO(to_csv(inspection.table(scene, rows, self._items.wait())).encode())


class SelectionTab:
    def __init__(self, desk: Desk, inspector: Inspector, items: Items, **size: Any) -> None:
        self._desk, self._inspector, self._items = desk, inspector, items
        self._page, self._paged = 0, (0, "")
        self._gallery = parts.html(styles=_SCROLLS)
        self._table = parts.html(styles=_SCROLLS, stylesheets=[_TABLE])
        self._which = parts.html(sizing_mode=None, align="center")
        turn = [
            parts.button(s, lambda _, by=by: self._turn(by), small=True)
            for s, by in (("Previous", -1), ("Next", 1))
        ]
        self.cards = [
            parts.card("Gallery", self._gallery, controls=(self._which, *turn), **size),
            parts.card("Table", self._table, **size),
        ]

    def show(self) -> None:
        """With no selection, it shows what the round added and deleted."""
        scene = self._desk.scene
        picks = np.r_[scene.deleted(scene.round), scene.added(scene.round)]
        rows, about = scene.selection or (picks, f"deleted and added in round {scene.round}")
        rows = inspection.browsed(scene, rows) if scene.selection else rows
        if self._paged != (paged := (len(rows), about)):
            self._page, self._paged = 0, paged
        self._page = max(0, min(self._page, (len(rows) - 1) // PAGE))
        some = rows[(first := self._page * PAGE) : first + PAGE]
        which = f"{min(first + 1, len(rows)):,} to {first + len(some):,} of {len(rows):,} {about}"
        self._which.object = parts.small(which)
        self._gallery.object = self._inspector.gallery(some, 48)
        found = inspection.table(scene, some, self._items.task)
        self._table.object = self._inspector.pointable(inspection.listing(found, some))

    def _turn(self, by: int) -> None:
        self._page += by
        self.show()
