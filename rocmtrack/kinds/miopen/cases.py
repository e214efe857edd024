"""The case table and findings that every source of MIOpen's choices shares."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import pandas as pd

from rocmtrack.kinds.miopen.command import Work, driver_command
from rocmtrack.kinds.miopen.kind import MiopenKind
from rocmtrack.kinds.miopen.problem import DIRECTION_NAMES, Problem
from rocmtrack.model import UNKNOWN, Run, case_table
from rocmtrack.phrases import counted


def work_columns(work: Sequence[Work]) -> pd.DataFrame:
    """What a case's name alone tells: `case`, `op`, `direction`, `dtype` and `flop`."""
    rows = [_row(item) if isinstance(item, Problem) else (str(item), item.name, None, None, None) for item in work]
    types = {"case": "str", "op": "str", "direction": "str", "dtype": "str", "flop": "float64"}
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def _row(problem: Problem) -> tuple[str, str, str, str, float]:
    spelling, unit_flop = _of_shape(problem.dtype, problem[4:])
    _, n, c, k = problem[:4]
    return spelling % (n, c, k), "conv", DIRECTION_NAMES[problem.direction], problem.dtype, unit_flop * n * c * k


@lru_cache(maxsize=1 << 16)
def _of_shape(dtype: str, shape: tuple[Any, ...]) -> tuple[str, float]:
    """The name and work of a problem whose batch and channels are left open: a find-db has many to each shape."""
    unit = Problem(dtype, 1, 1, 1, *shape)
    blank: Any = "\0"
    spelling = str(unit._replace(n=blank, c=blank, k=blank)).replace("%", "%%").replace(blank, "%d", 3)
    return spelling, unit._replace(groups=1).flop / unit.groups


def capture_run(cases: pd.DataFrame, rivals: pd.DataFrame) -> Run:
    """`cases` has the columns of `work_columns` and the choice; `rivals` every solver with a time, by case."""
    cases = case_table(cases)
    unfinished = cases["status"] == "partial"
    cases.loc[unfinished, ["cost", "total_us"]] = float("nan")
    cases["gflops"] = cases["flop"] / cases["cost"] / 1000
    run = Run("capture", cases, tables={"rivals": rivals})
    known = cases["case"][~cases["case"].str.startswith(UNKNOWN)]
    run.files["commands.txt"] = "".join([driver_command(case) + "\n" for case in known.tolist()]).encode()
    find_naive_winners(run, cases[~unfinished])
    return run


def is_naive(solvers: pd.Series) -> pd.Series:
    return solvers.str.startswith("ConvDirectNaiveConv", na=False)


def find_naive_winners(run: Run, cases: pd.DataFrame) -> None:
    naive = cases[is_naive(cases["choice"])]
    run.log_metrics({"cases/naive": len(naive)})
    if len(naive):
        costliest = MiopenKind().label(naive["case"].iloc[0])
        run.find(
            "naive_solver",
            f"A naive solver won in {counted(len(naive), 'case')}, the costliest `{costliest}`. It is "
            "MIOpen's last resort and often tens of times slower. Try MIOPEN_FIND_MODE=1 with an empty "
            "MIOPEN_USER_DB_PATH, more workspace, or another layout or dtype, and check for MIOPEN_DEBUG_* variables "
            "that switch solvers off.",
        )
