"""Filters on kernels and dispatches."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rocmtrack.errors import RocmtrackError
from rocmtrack.kinds.symbols import kernel_name

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

Ranges = Sequence[Sequence[int]]  # first and last, both included


def ranges(given: object, option: str) -> list[list[int]]:
    """From text like `3,5-9`."""
    parts = [re.fullmatch(r"(\d{1,15})(?:-(\d{1,15}))?", part) for part in re.split(r"[,\s]+", str(given).strip(" []"))]
    found = [[int(part[1]), int(part[2] or part[1])] for part in parts if part]
    if len(found) < len(parts) or any(first > last for first, last in found):
        raise RocmtrackError(f"{option} takes numbers and ranges, as in 3,5-9, and not {given!r}.")
    return found


def within(numbers: pd.Series, chosen: Ranges) -> np.ndarray:
    import numpy as np

    values = numbers.to_numpy(float, na_value=np.nan)
    mask: np.ndarray = np.logical_or.reduce([(first <= values) & (values <= last) for first, last in chosen])
    return mask


def named(kernels: pd.Series, parts: Sequence[str]) -> np.ndarray:
    """Which have one of `parts` in their name, taken literally."""
    wanted = [kernel_name(part) for part in parts]
    return kernels.isin([name for name in kernels.unique() if any(part in name for part in wanted)]).to_numpy()


def selected(launches: pd.DataFrame, kernels: Sequence[str], iterations: Ranges) -> np.ndarray:
    """`iterations` count each kernel's launches from 1, in each process and on each GPU, as rocprofv3 does."""
    import numpy as np

    mask = named(launches["kernel"], kernels) if kernels else np.ones(len(launches), bool)
    if iterations:
        order = launches.groupby(["process", "gpu", "kernel"], dropna=False)["dispatch"].rank(method="first")
        mask = mask & within(order, iterations)
    return mask
