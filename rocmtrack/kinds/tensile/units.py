"""The unit of a logic file's values. The file does not state it, so it is told from their size and their digits."""

from collections.abc import Sequence

from rocmtrack.kinds.tensile.gemm import Size

GFLOPS = "GFLOP/s"
GFLOPS_PER_CU = "GFLOP/s per CU"
GFLOPS_PER_MHZ = "GFLOP/s per MHz"
PERCENT = "percent of peak"

_MOST_PERCENT = 150  # a conversion that assumed a low clock passes 100
_MOST_PER_MHZ = 10_000


def units_of(sizes: Sequence[Size], values: Sequence[float], rate: str, lite: bool) -> list[str | None]:
    """A unit for each row, as merges leave files with two, and None for a zero.

    `rate` is the unit that Tensile's client measured in. It prints six digits, conversions to percent keep three
    decimals, and TensileLite's division by the clock keeps two.
    """
    known = [value for value in values if value > 0]
    small = [value for value in known if value < 1000]
    if lite and _have_decimals(known, 2) and not _have_decimals(small, 1) and max(known) < _MOST_PER_MHZ:
        return [GFLOPS_PER_MHZ if value > 0 else None for value in values]
    like_percent = [0 < value <= _MOST_PERCENT and round(value, 3) == value for value in values]
    all_percent = sum(like_percent) == len(known) and max(known, default=0) <= 100
    too_slow = rate == GFLOPS and any(low and _fills_a_gpu(size) for low, size in zip(like_percent, sizes, strict=True))
    if all_percent or (too_slow and max(known) <= _MOST_PERCENT):
        return [PERCENT if value > 0 else None for value in values]
    return [
        None if not value > 0 else PERCENT if low and too_slow else rate
        for value, low in zip(values, like_percent, strict=True)
    ]


def _have_decimals(values: Sequence[float], most: int) -> bool:
    return all(round(value, most) == value for value in values)


def _fills_a_gpu(size: Size) -> bool:
    """No GPU runs such a GEMM as slowly as a percentage would read in GFLOP/s."""
    m, n, batch, k = size[:4]
    return min(m, n, k) >= 64 and m * n * batch >= 1 << 18 and m * n * batch * k >= 1 << 28
