"""Recording a script's own timings."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias, Unpack

import pandas as pd

from rocmtrack import process
from rocmtrack.errors import RocmtrackError
from rocmtrack.jobs.recording import Job, RecordOptions
from rocmtrack.jobs.watching import Watch, this_script
from rocmtrack.model import Run, case_table

Cases: TypeAlias = pd.DataFrame | Iterable[Mapping[str, Any]] | Mapping[str, Any]


def log(cases: Cases, *, metrics: Mapping[str, float] | None = None, **options: Unpack[RecordOptions]) -> Run:
    """Record timings as a run on this machine, which compares like any other.

    `cases` is `{name: time_us}`, or rows with `case`, `time_us` and any other column of a case, as dictionaries or a
    DataFrame. Several times for one case, as a list or as repeated rows, are separate launches of it.
    """
    rows = _rows(cases)
    first = rows.drop_duplicates("case").set_index("case")
    if "status" in rows:  # a launch that failed is not hidden by one that went well
        first["status"] = first["status"].mask(first.index.isin(rows["case"][rows["status"] == "failed"]), "failed")
    table = first.assign(time_us=rows.groupby("case")["time_us"].median()).reset_index()
    defaults = {"basis": table["time_us"].notna().map({True: "measured", False: "unknown"}), "calls": 1}
    table = table.assign(**{name: value for name, value in defaults.items() if name not in table})
    try:
        run = Run("timings", case_table(table))
    except (TypeError, ValueError) as error:
        raise RocmtrackError(f"A column of the cases has the wrong type: {error}") from error
    measured = rows[rows["case"].isin(table["case"][table["basis"] == "measured"])].dropna(subset="time_us")
    launches = measured.groupby("case").cumcount()
    run.tables["samples"] = pd.DataFrame({"case": measured["case"], "launch": launches, "cost": measured["time_us"]})
    run.log_metrics(metrics or {})
    script, command = this_script()
    with Job("timings", script, **options) as job:
        with Watch(job, command, process.environment(), sample=False) as watch:
            watch.describe(run)
        return job.finish(run)


def _rows(cases: Cases) -> pd.DataFrame:
    if isinstance(cases, Mapping):
        cases = [{"case": case, "time_us": time} for case, time in cases.items()]
    rows = cases if isinstance(cases, pd.DataFrame) else pd.DataFrame(list(cases))
    if not {"case", "time_us"} <= set(rows) or rows["case"].isna().any():
        raise RocmtrackError("Each case needs a `case` and a `time_us`, as in [{'case': 'matmul', 'time_us': 41.5}].")
    rows = rows.explode("time_us", ignore_index=True)
    times = pd.to_numeric(rows["time_us"], errors="coerce").astype("float64")
    if len(bad := rows[rows["time_us"].notna() & ~times.between(0, float("inf"), inclusive="neither")]):
        case, time = bad.iloc[0][["case", "time_us"]]
        raise RocmtrackError(f"The time of case {case} is {time}. Give a number of microseconds above 0, or None.")
    return rows.assign(case=rows["case"].astype("str"), time_us=times)
