"""When a job that repeats until the answer is clear may stop."""

from rocmtrack.comparison.matching import compare_sides
from rocmtrack.comparison.sides import aligned_sides
from rocmtrack.comparison.statistics import Rule
from rocmtrack.model import Run

# Each look is another chance of a false alarm. Stopping early takes strong evidence, so they add few.
_EACH_LOOK = Rule(alpha=0.005)


def is_clear(base: Run, new: Run) -> bool:
    """Whether no case that both runs measured is left inconclusive. It may be asked after every launch."""
    kind, (base_side, new_side) = aligned_sides([[base], [new]])
    comparison = compare_sides(base_side, new_side, kind, _EACH_LOOK)
    return not (comparison.measured & (comparison.cases["verdict"] == "inconclusive")).any()
