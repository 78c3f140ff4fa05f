"""Names for arrays. A row is an item's permanent position in its pool."""

from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rows = NDArray[np.intp]
Place = str | PathLike[str]
Kind = Literal["classes", "values"]
