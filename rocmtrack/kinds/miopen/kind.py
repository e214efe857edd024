"""What captures and validations share: their cases are MIOpen's problems, and their choices its solvers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from rocmtrack.kinds.base import Kind
from rocmtrack.kinds.miopen.command import driver_command, work_of
from rocmtrack.kinds.miopen.problem import Problem
from rocmtrack.model import UNKNOWN, Run
from rocmtrack.views import Explanation

if TYPE_CHECKING:
    import pandas as pd


class MiopenKind(Kind):
    family = "library calls"
    choice_noun = "solver"

    def label(self, case: str) -> str:
        work = work_of(case)
        return work.label() if work else case

    def case_params(self, case: Mapping[str, Any]) -> dict[str, object]:
        work = None if case["case"].startswith(UNKNOWN) else work_of(case["case"])
        return {"driver.command": driver_command(case["case"]), **work.params()} if work else {}

    def case_metrics(self, case: Mapping[str, Any]) -> dict[str, Any]:
        return {"workspace/bytes": case.get("workspace_bytes")}

    def align(self, runs: Sequence[Run]) -> Sequence[Run]:
        """A find-db files a transposed problem under its plain twin, so the twin takes the transposed one's name."""
        names = [run.cases["case"] for run in runs]
        transposed = {case for cases in names for case in cases[cases.str.contains(" -m trans ", regex=False)]}
        twins = {str(work.untransposed()): case for case in transposed if isinstance(work := work_of(case), Problem)}
        return [_renamed(run, twins) if twins and not run.cases["calls"].notna().any() else run for run in runs]

    def explain(self, base: Run, new: Run, pairs: pd.DataFrame) -> Explanation:
        from rocmtrack.kinds.miopen.cases import is_naive

        changed = pairs[pairs["choice_changed"]]
        evidence: defaultdict[str, list[str]] = defaultdict(list)
        for case in changed["case"][is_naive(changed["new_choice"])].tolist():
            evidence[case].append("fell back to a naive solver")
        if "rivals" in new.tables and len(changed):
            rivals = new.tables["rivals"]
            rivals = rivals[rivals["case"].isin(changed["case"]) & (rivals["basis"] != "estimated")]
            times = dict(
                zip(
                    zip(rivals["case"].tolist(), rivals["solver"].tolist(), strict=True),
                    rivals["time_us"].tolist(),
                    strict=True,
                )
            )
            # Only a Find that was run, or a whole find-db record, lists every candidate.
            listed = rivals if new.cases["calls"].isna().all() else rivals[rivals["basis"] == "measured"]
            complete = set(listed["case"].tolist())
            for case, old_winner in zip(changed["case"].tolist(), changed["base_choice"].tolist(), strict=True):
                if (case, old_winner) in times:
                    evidence[case].append(f"{old_winner} now takes {times[case, old_winner]:.4g} us")
                elif case in complete:
                    evidence[case].append(f"{old_winner} is no longer a candidate")
        return Explanation(dict(evidence))

    def remeasure(self, run: Run, repeats: int) -> str | None:
        from shlex import quote

        source = run.run_id or run.params.get("input.path")
        return f"rocmtrack validate {quote(source)} --repeats {repeats}" if source else None


def _renamed(run: Run, names: Mapping[str, str]) -> Run:
    present = set(run.cases["case"].tolist())
    names = {old: new for old, new in names.items() if new not in present}
    return replace(run, cases=run.cases.replace({"case": names}))
