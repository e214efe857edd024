"""What captures and validations share: their cases are MIOpen's problems, and their choices its solvers."""

from __future__ import annotations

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

        changed = pairs.loc[pairs["choice_changed"], ["case", "base_choice", "new_choice"]]
        evidence = {case: ["fell back to a naive solver"] for case in changed["case"][is_naive(changed["new_choice"])]}
        if len(changed) and "rivals" in new.tables and len(rivals := new.tables["rivals"]):
            # Only a Find that was run, or a whole find-db record, lists every candidate.
            rivals = rivals[rivals["basis"] != "estimated"]
            complete = rivals if new.cases["calls"].isna().all() else rivals[rivals["basis"] == "measured"]
            listed = set(complete["case"].unique().tolist())
            now = changed.merge(rivals, "left", left_on=["case", "base_choice"], right_on=["case", "solver"])
            now = now.drop_duplicates("case")[["case", "base_choice", "time_us"]]
            for case, old_winner, time_us in zip(*(now[column].tolist() for column in now), strict=True):
                if time_us > 0:
                    evidence.setdefault(case, []).append(f"{old_winner} now takes {time_us:,.1f} us")
                elif case in listed:
                    evidence.setdefault(case, []).append(f"{old_winner} is no longer a candidate")
        return Explanation(evidence)

    def remeasure(self, run: Run, repeats: int) -> str | None:
        from shlex import quote

        source = run.run_id or run.params.get("input.path")
        # The driver on PATH may be another ROCm's.
        rocm = run.params.get("env.ROCM_PATH") if "sweep.rocm" in run.params else None
        driver = f" --driver {quote(rocm)}" if rocm and run.params.get("validate.engine", "driver") == "driver" else ""
        return f"rocmtrack validate {quote(source)} --repeats {repeats}{driver}" if source else None


def _renamed(run: Run, names: Mapping[str, str]) -> Run:
    present = set(run.cases["case"].tolist())
    names = {old: new for old, new in names.items() if new not in present}
    return replace(run, cases=run.cases.replace({"case": names}))
