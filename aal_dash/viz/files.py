"""Tables as files for a spreadsheet, in which no cell runs as a formula."""

import io
from typing import Any

import pandas as pd

from aal_dash.core.errors import Error

_EXCEL_ROWS = 1_048_575


class Export(pd.DataFrame):
    """A DataFrame whose CSV files are safe to open."""

    @property
    def _constructor(self) -> Any:
        return Export

    def to_csv(self, *arguments: Any, **options: Any) -> Any:
        return inert(self).to_csv(*arguments, **{"index": self.index.name is not None, **options})


def to_csv(table: pd.DataFrame) -> str:
    return inert(table).to_csv(index=False, lineterminator="\n")


def to_xlsx(table: pd.DataFrame) -> bytes:
    """Text is marked as text, so a spreadsheet keeps 007 and MARCH1 as they are."""
    if len(table) > _EXCEL_ROWS:
        raise Error(f"Excel holds {_EXCEL_ROWS:,} rows, and this table has more. Use CSV.")
    with pd.ExcelWriter(file := io.BytesIO(), engine="xlsxwriter") as writer:
        sheet = writer.book.add_worksheet("Sheet1")
        sheet.add_write_handler(str, _write_text)
        pd.DataFrame(table).to_excel(writer, index=False, freeze_panes=(1, 1))
        sheet.autofit()
    return file.getvalue()


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> Any:
    return sheet.write_string(row, column, text, *style) if text else None


def inert(table: pd.DataFrame) -> pd.DataFrame:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = pd.DataFrame(table).rename(columns=_inert)
    for column in safe.select_dtypes(exclude="number"):
        risky = safe[column].astype("string").str.match(" *[=+@\t\r-]", na=False)
        if risky.any():
            safe[column] = safe[column].astype(object).mask(risky, safe[column][risky].map(_inert))
    return safe


def _inert(cell: Any) -> Any:
    if isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r")):
        return f"'{cell}" if pd.isna(pd.to_numeric(cell, errors="coerce")) else cell
    return cell
