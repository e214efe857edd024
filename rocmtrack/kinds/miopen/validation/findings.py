"""What the user should know about a validation."""

from collections.abc import Mapping

import pandas as pd

from rocmtrack.kinds.miopen.cases import find_naive_winners
from rocmtrack.kinds.miopen.validation.plan import Plan
from rocmtrack.kinds.miopen.validation.result import FAILED, UNVERIFIED
from rocmtrack.machine.peaks import peak_gflops
from rocmtrack.model import Run
from rocmtrack.phrases import counted

_FIND_TIME_FACTOR = 1.5
_OVER_PEAK = 4  # Winograd saves multiplications, so a rate from the shape can pass the peak by some way
_FASTEST_GFLOPS = {"fp32": 0.7e6, "fp16": 2.5e6, "bf16": 2.5e6}  # of any GPU, for when this one is unknown
_LISTED_LINES = 20


def add_findings(run: Run, plan: Plan, params: Mapping[str, str]) -> None:
    cases = run.cases
    if plan.broken:
        run.tables["broken_lines"] = pd.DataFrame(plan.broken, columns=["line", "reason"])
        run.find("broken_lines", broken_lines(plan))
    failed, unverified = (cases[cases["status"] == status] for status in (FAILED, UNVERIFIED))
    if len(failed):
        first = failed.iloc[0]
        run.find("cases_failed", f"{counted(len(failed), 'case')} failed, such as `{first.case}`: {first.reason}")
    if len(unverified):
        why = next(iter(unverified["reason"].dropna()), "verification was off")
        run.find("unverified", f"No verdict on {counted(len(unverified), 'case')}: {why}. That is not a pass.")
    if cases["choice"].notna().any():
        find_naive_winners(run, cases[~cases["options"].str.contains("-S [^0-]", na=False)])  # a named one won nothing
    if "samples" in run.tables:
        solvers = run.tables["samples"].groupby("case")["choice"].nunique()
        if len(unsteady := solvers.index[solvers > 1]):
            run.find(
                "solver_varies",
                f"The solver changed between launches in {counted(len(unsteady), 'case')}, such as `{unsteady[0]}`. "
                "The `samples` table has each launch's.",
            )
    _find_impossible_rates(run, params)
    _find_misleading_find_times(run, params)


def broken_lines(plan: Plan) -> str:
    listed = "; ".join(f"{place}: {why}" for place, why in plan.broken[:_LISTED_LINES])
    more = "; and more, in the `broken_lines` table" * (len(plan.broken) > _LISTED_LINES)
    return f"Skipped {counted(len(plan.broken), 'broken command')}: {listed}{more}."


def _find_impossible_rates(run: Run, params: Mapping[str, str]) -> None:
    def peak(dtype: str) -> float:
        fastest_unit = peak_gflops(params, "xf32") if dtype == "fp32" else None
        return fastest_unit or peak_gflops(params, dtype) or _FASTEST_GFLOPS.get(dtype, 5e6)

    peaks = {dtype: peak(dtype) for dtype in run.cases["dtype"].dropna().unique()}
    impossible = run.cases[run.cases["gflops"] > _OVER_PEAK * run.cases["dtype"].map(peaks).astype("float64")]
    if len(impossible):
        first = impossible.iloc[0]
        run.find(
            "impossible_rate",
            f"The time of {counted(len(impossible), 'case')} is too short to be true: `{first.case}` would run at "
            f"{first.gflops:,.0f} GFLOP/s, far past the GPU's peak. A profiler upsets the driver's timer: run without.",
        )


def _find_misleading_find_times(run: Run, params: Mapping[str, str]) -> None:
    """A Find on another GPU promised nothing about this one."""
    arches = {params[name] for name in ("gpu.arch", "input.gpu_arch") if name in params}
    if len(arches) > 1 or params.get("replay.device") in ("cpu", "cuda"):
        return
    ratio = run.cases["time_us"] / run.cases["find_time_us"]
    far = run.cases[(ratio > _FIND_TIME_FACTOR) | (ratio < 1 / _FIND_TIME_FACTOR)]
    if len(far):
        first = far.iloc[0]
        run.find(
            "find_time_off",
            f"The capture's Find time is off by over {_FIND_TIME_FACTOR}x in {counted(len(far), 'case')}: "
            f"`{first.case}` was chosen at {first.find_time_us:.4g} us and takes {first.time_us:.4g} us. The find-db "
            "may be stale: run the workload with MIOPEN_FIND_MODE=1 and an empty MIOPEN_USER_DB_PATH.",
        )
