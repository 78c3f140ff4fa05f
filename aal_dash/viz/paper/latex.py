"""Tables for LaTeX. They need the booktabs package."""

import pandas as pd

_SAFE = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
    | {"±": r"$\pm$", "−": "$-$", "–": "--", "\n": " "}
)


def table(caption: str, cells: pd.DataFrame) -> str:
    head, *rows = (
        " & ".join(str(cell).translate(_SAFE) for cell in row) + r" \\"
        for row in [cells.columns, *cells.to_numpy()]
    )
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{caption.translate(_SAFE)}.}}"]
    lines += [rf"\begin{{tabular}}{{l{'r' * (cells.shape[1] - 1)}}}", r"\toprule", head]
    lines += [r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""]
    return "\n".join(lines)
