"""The unit of a logic file's values. The file does not state it, so it is told from their size and their digits."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from rocmtrack.kinds.tensile.gemm import Size

GFLOPS = "GFLOP/s"
GFLOPS_PER_CU = "GFLOP/s per CU"
GFLOPS_PER_MHZ = "GFLOP/s per MHz"
PERCENT = "percent of peak"
UNCLEAR = "unclear"  # the values fit more than one unit

DECIMALS = {GFLOPS_PER_MHZ: 2, PERCENT: 3}  # what a conversion keeps of the client's six digits

_MOST = {GFLOPS_PER_MHZ: 5000, PERCENT: 150}  # a conversion to percent that assumed a low clock passes 100
# A GEMM of fewer FLOP for each 1 of its value would end sooner than a kernel can be launched, on any GPU.
_LEAST_FLOP = {GFLOPS_PER_MHZ: 1e6, PERCENT: 2e4}
_TELLING_DIGITS = 3  # so many are all zero by chance in one file of a thousand
_WIDEST_SPREAD = 50  # between the rates of GEMMs that fill one GPU


class _Row(NamedTuple):
    size: Size
    value: float

    def reads_as(self, unit: str) -> bool:
        return 0 < self.value <= _MOST[unit] and round(self.value, DECIMALS[unit]) == self.value

    def can_reach(self, unit: str) -> bool:
        return 2 * math.prod(self.size[:4]) >= self.value * _LEAST_FLOP[unit]

    def fills_a_gpu(self) -> bool:
        m, n, batch, k = self.size[:4]
        return min(m, n, k) >= 64 and m * n * batch >= 1 << 18 and m * n * batch * k >= 1 << 28


def units_of(sizes: Sequence[Size], values: Sequence[float], rate: str, lite: bool) -> list[str | None]:
    """A unit for each row, as merges leave files with two, and None for a zero.

    `rate` is the unit that Tensile's client measured in. Only TensileLite divides it by the clock.
    """
    rows = list(map(_Row, sizes, values))
    known = [row for row in rows if row.value > 0]
    most = max(values, default=0)
    converted = [GFLOPS_PER_MHZ, PERCENT] if lite else [PERCENT]
    slowest = max(_MOST[PERCENT], most / _WIDEST_SPREAD * lite) if rate == GFLOPS else 0
    low = {row for row in known if row.value <= slowest and any(map(row.reads_as, converted))}
    too_slow = [row for row in low if row.fills_a_gpu() and any(map(row.can_reach, converted))]
    # What rules out the rate for one row does so for all, unless some are too large for any other unit.
    fitting = [unit for unit in converted if all(row.reads_as(unit) for row in known)]
    if not too_slow:
        unit = _likeliest(known, [*(unit for unit in fitting if all(row.can_reach(unit) for row in known)), rate])
    elif fitting or most <= _MOST[PERCENT]:
        unit = _likeliest(known, fitting or [PERCENT])
    else:
        other = _likeliest(too_slow, [unit for unit in converted if all(row.reads_as(unit) for row in too_slow)])
        by_row = {row: UNCLEAR for row in low if any(map(row.can_reach, converted))} | dict.fromkeys(too_slow, other)
        return [by_row.get(row, rate) if row.value > 0 else None for row in rows]
    return [unit if row.value > 0 else None for row in rows]


def _likeliest(rows: Sequence[_Row], units: Sequence[str]) -> str:
    """Of units that fit, fewest digits first: the first, if the next would have shown more digits than these have."""
    if len(units) < 2:
        return units[0] if units else UNCLEAR
    values = {row.value for row in rows if not row.value.is_integer()}  # older clients wrote whole numbers
    decimals = (DECIMALS.get(units[1], 5 - math.floor(math.log10(value))) for value in values)
    return units[0] if sum(max(0, more - DECIMALS[units[0]]) for more in decimals) >= _TELLING_DIGITS else UNCLEAR
