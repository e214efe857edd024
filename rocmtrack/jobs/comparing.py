"""Comparing runs, and recording the comparison."""

from collections.abc import Sequence
from typing import Any, Unpack

from rocmtrack.comparison import gate, wording
from rocmtrack.comparison.matching import compare_sides
from rocmtrack.comparison.matrix import matrix_of
from rocmtrack.comparison.result import Comparison
from rocmtrack.comparison.sides import aligned_sides
from rocmtrack.comparison.statistics import Rule
from rocmtrack.jobs.recording import RecordOptions
from rocmtrack.jobs.selecting import Sources, runs_of
from rocmtrack.model import Run


def compare(
    base: Sources,
    *new: Sources,
    fail_if_slower: str | float | None = None,
    log: bool = False,
    **options: Unpack[RecordOptions],
) -> Any:
    """Set each `new` against `base`. One gives a `Comparison`, and several a `Matrix`."""
    limit_pct = None if fail_if_slower is None else gate.percent(fail_if_slower)
    base_runs, *new_runs = map(runs_of, (base, *new))
    comparisons = [compare_runs(base_runs, runs, limit_pct) for runs in new_runs]
    return comparisons[0] if len(comparisons) == 1 else matrix_of(comparisons)


def compare_runs(base: Sequence[Run], new: Sequence[Run], limit_pct: float | None = None) -> Comparison:
    kind, (base_side, new_side) = aligned_sides([base, new])
    # A gate that is tighter than the floor would otherwise never close.
    rule = Rule() if limit_pct is None else Rule(floor=min(Rule.floor, limit_pct / 100))
    comparison = compare_sides(base_side, new_side, kind, rule)
    comparison.gate = None if limit_pct is None else gate.decide(comparison, limit_pct)
    comparison.summary = wording.sentence(comparison)
    comparison.findings = list(wording.findings(comparison))
    comparison.commands = wording.commands(comparison)
    return comparison
