"""The `capture` kind: what MIOpen chose for a workload, from its log or from a find-db."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from rocmtrack.errors import RocmtrackError
from rocmtrack.inputs import text
from rocmtrack.kinds.miopen.keys import DB_KEY
from rocmtrack.kinds.miopen.kind import MiopenKind
from rocmtrack.kinds.miopen.log_lines import BARE_COMMAND, CLOCKED_HEADER
from rocmtrack.model import Run
from rocmtrack.phrases import counted
from rocmtrack.views import Section

_FIND_DB_RECORD = re.compile(rf"^[ \t]*{DB_KEY}=\S*miopenConvolution", re.MULTILINE)


class CaptureKind(MiopenKind):
    name = "capture"
    reads = "MIOpen logs (recorded with MIOPEN_LOG_LEVEL=5 MIOPEN_ENABLE_LOGGING_CMD=1) and find-dbs"
    columns = ("case", "choice", "calls", "time_us", "total_us", "gflops", "basis")
    view_columns = ("params.miopen.version", "metrics.time/total_us", "metrics.cases/naive")

    def recognises(self, path: Path, head: str) -> bool:
        if not head or head.count("\0", 0, 1000) > 8:  # a folder, or a binary file
            return False
        # A training log can run for megabytes before its first convolution.
        blocks = (block for block in text.text_blocks(path) if "MIOpen" in block)
        return bool(_FIND_DB_RECORD.search(head)) or any(map(_has_log_lines, blocks))

    def read(self, paths: Sequence[Path], settings: Mapping[str, str]) -> Run:
        from rocmtrack.kinds.miopen.find_db import read_find_dbs
        from rocmtrack.kinds.miopen.log_run import read_logs

        databases = [path for path in paths if _FIND_DB_RECORD.search(text.head(path))]
        if 0 < len(databases) < len(paths):
            raise RocmtrackError(f"{databases[0]}: is a find-db among logs, and they make no one run. Name them apart.")
        return read_find_dbs(paths) if databases else read_logs(paths, settings)

    def headline(self, run: Run) -> str:
        bases = run.cases.loc[run.cases["time_us"].notna(), "basis"].value_counts()
        return ", ".join(f"{count:,} {basis}" for basis, count in bases.items() if basis != "unknown")

    def sections(self, run: Run) -> list[Section]:
        by_solver = run.cases.groupby("choice", as_index=False).agg(
            cases=("case", "size"), total_us=("total_us", "sum")
        )
        if len(run.cases) <= 10 or by_solver.empty:
            return []
        by_solver = by_solver.sort_values(["total_us", "cases"], ascending=False).rename(columns={"choice": "solver"})
        by_solver["total_us"] = by_solver["total_us"].where(by_solver["total_us"] > 0)
        return [Section(f"{counted(len(by_solver), 'solver')} in use", by_solver, rows=5)]


def _has_log_lines(block: str) -> bool:
    return bool(CLOCKED_HEADER.search(block) or BARE_COMMAND.search(block) or "MIOpen Error" in block)
