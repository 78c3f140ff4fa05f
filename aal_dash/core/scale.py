"""From values as people write them to labels as models learn them, where higher is better."""

import re
from typing import Any, NamedTuple

import numpy as np

UNKNOWN = "unknown"  # a concentration whose unit was not given
MOLAR = {"M": 1.0, "mM": 1e-3, "µM": 1e-6, "nM": 1e-9, "pM": 1e-12, UNKNOWN: 1.0}


class Scale(NamedTuple):
    unit: str = ""  # of a concentration, which is learnt as its logarithm
    minimize: bool = False

    def encode(self, values: Any) -> Any:
        labels = np.log10(values * MOLAR[self.unit]) if self.unit else values
        return 0.0 - labels if self.minimize else labels

    def decode(self, labels: Any) -> Any:
        values = 0.0 - labels if self.minimize else labels
        if not self.unit:
            return values
        values = values - np.log10(MOLAR[self.unit])
        digits = 10.0 ** (11 - np.floor(values))  # 35 comes back as 35, not 34.99999999999999
        return np.round(10.0**values * digits) / digits

    def flip(self, bound: str) -> Any:
        """A Kd above 10,000 nM is a pKd below 5, and the other way round."""
        return {"<": ">", ">": "<"}.get(bound, bound) if self.minimize else bound

    def name(self, column: str) -> str:
        """What the labels of a column of such values are called on an axis."""
        if not self.unit:
            return f"−{column}" if self.minimize else column
        column = re.sub(r"(?i)[\s_,/(\[]+(in )?[mµμunp]?M[)\]]?$", "", column)
        if self.unit == UNKNOWN:
            return f"{'−' * self.minimize}log10 {column}"
        if self.minimize and re.fullmatch(r"(?i)K[di]|[A-Z]{2}\d\d|MIC", column):
            return f"p{column} (−log10 M)"
        return f"{column} ({'−' * self.minimize}log10 M)"
