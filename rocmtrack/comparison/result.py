"""What comparing gives: plain values, from which every report is made."""

from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from rocmtrack.comparison import differences
from rocmtrack.comparison.sides import Side
from rocmtrack.comparison.statistics import Rule
from rocmtrack.kinds.base import Kind
from rocmtrack.model import Finding, Run, geomean
from rocmtrack.views import Section

VERDICTS = ("slower", "faster", "same", "inconclusive", "incomparable")


@dataclass(frozen=True)
class Gate:
    """`outcome` is `passed`, `failed` or `undecided`, and `exit_status` 0, 1 or 3."""

    limit_pct: float
    outcome: str
    exit_status: int
    message: str
    repeats_needed: int | None = None


@dataclass(eq=False, repr=False)
class Comparison:
    """`new` against `base`. A ratio is new cost over base cost, so above 1 is slower.

    `cases` has a row for each matched case, most time lost first; `vanished` and `appeared` hold the others.
    `lost` splits the change in total cost, in `lost_unit`. `run` is the comparison's own run, if it was logged.
    """

    base: Side
    new: Side
    kind: Kind
    rule: Rule
    cases: pd.DataFrame
    vanished: pd.DataFrame
    appeared: pd.DataFrame
    total_ratio: float | None
    lost: dict[str, float]
    lost_unit: str
    sections: list[Section]
    summary: str = ""
    findings: list[Finding] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    gate: Gate | None = None
    url: str | None = None
    run: Run | None = None

    def __repr__(self) -> str:
        return f"<comparison: {self.summary}>"

    @property
    def matched(self) -> int:
        return len(self.cases)

    @property
    def only_base(self) -> int:
        return len(self.vanished)

    @property
    def only_new(self) -> int:
        return len(self.appeared)

    @property
    def choice_changed(self) -> int:
        return int(self.cases["choice_changed"].sum())

    @property
    def geomean_ratio(self) -> float | None:
        return geomean(self.cases["ratio"])

    @property
    def peak_ratio(self) -> float | None:
        return geomean(self.cases["peak_ratio"][self.cases["ratio"].notna()])

    @cached_property
    def verdicts(self) -> dict[str, int]:
        counts = self.cases["verdict"].value_counts()
        return {verdict: int(counts.get(verdict, 0)) for verdict in VERDICTS}

    @property
    def changes(self) -> differences.Changes:
        return differences.changed_params(self.base.run.params, self.new.run.params)

    @property
    def load(self) -> dict[str, list[float]]:
        return differences.load_of(self.base.run.metrics, self.new.run.metrics)

    @property
    def measured(self) -> pd.Series:
        """Which cases have a ratio of two measurements."""
        return self.cases["ratio"].notna() & (self.cases["base_samples"] > 0) & (self.cases["new_samples"] > 0)

    @property
    def comparisons(self) -> list["Comparison"]:
        """Itself, so that code for a matrix also takes a single comparison."""
        return [self]

    @property
    def exit_status(self) -> int:
        return self.gate.exit_status if self.gate else 0


@dataclass(eq=False, repr=False)
class Matrix:
    """Several runs against one base. `cases` has a row for each case and a column of costs for each run."""

    comparisons: list[Comparison]
    cases: pd.DataFrame
    ratios: pd.DataFrame
    summary: str
    url: str | None = None
    run: Run | None = None

    def __repr__(self) -> str:
        return f"<matrix: {self.summary}>"

    @property
    def exit_status(self) -> int:
        """A failure outweighs a gate that could not decide."""
        return min({comparison.exit_status for comparison in self.comparisons} - {0}, default=0)


def rate_unit(cost_unit: str) -> str | None:
    """`GFLOP/s` for a cost in `1/(GFLOP/s)`."""
    return cost_unit[3:-1] if cost_unit.startswith("1/(") else None
