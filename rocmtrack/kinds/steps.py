"""The parents of other runs: a workflow has a row for each step, and a sweep one for each cell."""

from collections.abc import Sequence

from rocmtrack.kinds.base import Kind
from rocmtrack.model import Run


class WorkflowKind(Kind):
    name = family = "workflow"
    case_noun = "step"
    columns = ("case", "run_id", "time_us", "status")
    view_columns: Sequence[str] = ("metrics.cases/count",)

    def headline(self, run: Run) -> str:
        return ", ".join(f"{count:,} {status}" for status, count in run.cases["status"].value_counts().items())

    def child_cases(self, run: Run) -> int:
        return 0


class SweepKind(WorkflowKind):
    name = family = "sweep"
    case_noun = "cell"
    view_columns = ("metrics.cells/done", "metrics.cells/missing")
