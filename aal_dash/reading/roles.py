"""How to read a user's data: which column plays which role, as said or else as guessed."""

import re
from typing import Any, Literal

from pydantic import PositiveInt, field_validator

from aal_dash.core.errors import Error
from aal_dash.core.record import Record
from aal_dash.reading.labels import POTENCY
from aal_dash.reading.numbers import read_numbers
from aal_dash.reading.sheets import UNNAMED, Sheet, plain

ROLES = ("id", "label", "drug", "target", "smiles", "sequence", "group")
NONE = "none"  # in place of a column: there is none, so do not guess


def _spelt(*stems: str) -> tuple[str, ...]:
    return tuple(stem + end for stem in stems for end in (" id", "", " name"))


NAMES = {
    "drug": (*_spelt("drug", "compound", "ligand", "molecule", "cmpd"), "chembl id"),
    "target": _spelt("target", "protein", "kinase", "uniprot", "gene"),
    "smiles": ("smiles", "canonical smiles", "isomeric smiles", "drug smiles", "compound smiles"),
    "sequence": ("sequence", "target sequence", "protein sequence", "seq"),
    "label": (
        "label",
        "labels",
        "class",
        "y",
        "value",
        "affinity",
        "activity",
        "result",
        "outcome",
    ),
    "id": ("id", "ids", "identifier", *_spelt("sample", "item"), "name"),
}


class Roles(Record):
    id: str | None = None
    label: str | None = None
    drug: str | None = None
    target: str | None = None
    smiles: str | None = None
    sequence: str | None = None
    group: str | None = None
    ignore: list[str] = []
    categorical: list[str] = []
    layout: Literal["table", "pairs", "matrix"] | None = None
    kind: Literal["classes", "values"] | None = None
    unit: str | None = None
    minimize: bool | None = None
    top: PositiveInt | None = None
    campaign: bool | None = None
    name: str | None = None

    @field_validator("ignore", "categorical", mode="before")
    @classmethod
    def _listed(cls, names: Any) -> list[str]:
        return [names] if isinstance(names, str) else [str(name) for name in names]

    def expected(self) -> list[str]:
        """Names by which to know the header."""
        said = [getattr(self, role) for role in ROLES]
        return [*filter(None, said), "id", "label", "smiles", "drug", "compound", "target"]

    def column(self, role: str) -> str | None:
        column: str | None = getattr(self, role)
        return None if column == NONE else column


def settle(sheet: Sheet, said: Roles, listed_targets: bool = False) -> Roles:
    """Every role gets a column of the sheet or NONE, and the layout is decided."""
    ignored = [sheet.named(name) for name in said.ignore]
    found = {r: name for r in ROLES if (name := getattr(said, r)) is not None}
    if listed_targets and not sheet.find(found.get("target", "")):  # these name the list's columns
        found |= {"target": NONE}
    if listed_targets and not sheet.find(found.get("sequence", "")):
        found |= {"sequence": NONE}
    found = {role: name if name == NONE else sheet.named(name) for role, name in found.items()}

    def free() -> list[str]:
        taken = [column for role, column in found.items() if role != "group"]
        return [column for column in sheet.columns if column not in (*taken, *ignored)]

    def guess(role: str, *names: str, pattern: str = "(?!)") -> str | None:
        if role not in found:
            loose = {plain(column): column for column in reversed(free())}
            named = (loose.get(plain(name)) for name in names)
            like = (column for column in free() if re.match(pattern, column))
            if column := next(filter(None, named), None) or next(like, None):
                found[role] = column
        return None if found.get(role, NONE) == NONE else found[role]

    guess("smiles", *NAMES["smiles"], pattern="(?i).*smiles")
    guess("label", *NAMES["label"][:3], pattern=f"(?i)p?{POTENCY}")
    asked = said.layout in ("pairs", "matrix") or listed_targets or said.drug or said.target
    layout = said.layout or ("pairs" if asked or _has_pairs(sheet, found) else "table")
    if layout == "table":
        guess("label", *NAMES["label"], "target", "score", "response")
        guess("id", *NAMES["id"][:3])
        if _is_matrix(sheet, found, said):
            layout = "matrix"
        elif unique := [c for c in _id_like(sheet, free()) if sheet.text(c).is_unique]:
            found.setdefault("id", unique[0])
    if layout != "table":
        guess("sequence", *NAMES["sequence"])
        guess("drug", *NAMES["drug"], *NAMES["id"], UNNAMED)
        if layout == "pairs" and guess("target", *NAMES["target"]):
            guess("label", *NAMES["label"], "score", pattern="(?i).*(affinity|score|value)")
            guess("label", *[c for c in free() if plain(c) != "id"] if len(free()) == 1 else [])
        elif not listed_targets:
            layout = "matrix"
        found.setdefault("drug", found.get("smiles", sheet.columns[0]))
    used = [
        c for role, c in found.items() if c != NONE and role in ("id", "label", "drug", "target")
    ]
    if twice := [column for column in used if used.count(column) > 1]:
        raise Error(f"The column {twice[0]!r} of {sheet.name} cannot play two roles.")
    return said.but(
        **dict.fromkeys(ROLES, NONE) | found,
        layout=layout,
        ignore=ignored,
        categorical=[sheet.named(name) for name in said.categorical],
    )


def _has_pairs(sheet: Sheet, found: dict[str, str]) -> bool:
    """In many tables `target` is the label. It names proteins if there is a label besides."""
    drug, target = sheet.find(*NAMES["drug"]) or found.get("smiles"), sheet.find(*NAMES["target"])
    if not (drug and target) or target == found.get("label") or found.get("id") == drug:
        return False
    return not sheet.text(drug).is_unique or (
        sheet.find(*NAMES["drug"]) is not None and ("label" in found or plain(target) != "target")
    )


def _is_matrix(sheet: Sheet, found: dict[str, str], said: Roles) -> bool:
    """Drugs down the first column, then only numbers, and no column that could be the label."""
    first, *rest = sheet.columns
    headed = first == UNNAMED or plain(first.replace("\\", "/").split("/")[0]) in map(
        plain, NAMES["drug"]
    )
    if said.layout or found or len(rest) < 2 or not headed:
        return False
    head = sheet.rows(sheet.cells.index.isin(sheet.cells.index[:200]))
    if not read_numbers(head, first).bad.any() and first == UNNAMED:
        return False  # a DataFrame's row numbers
    numbers = [read_numbers(head, column, measured=True) for column in rest[:30]]
    blank = sum(int((head.text(column) == "").sum()) for column in rest[:30])
    full = blank < len(head) * len(numbers) / 10  # in a campaign, that is features
    return all(each.bad.mean() < 0.2 for each in numbers) and not (said.campaign and full)


def _id_like(sheet: Sheet, columns: list[str]) -> list[str]:
    names = set(map(plain, (*NAMES["id"], *NAMES["drug"], UNNAMED)))
    like = [c for c in columns if plain(c) in names or re.search(r"(?i:[\s_.-]id)$|[a-z]I[Dd]$", c)]
    return sorted(like, key=lambda column: column == UNNAMED)
