"""A live validation on disk: its plan on the first line, then each result as it comes in."""

import contextlib
import json
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rocmtrack.errors import RocmtrackError
from rocmtrack.inputs import text
from rocmtrack.kinds.miopen.command import parse
from rocmtrack.kinds.miopen.validation.plan import Case, Plan
from rocmtrack.kinds.miopen.validation.result import Result
from rocmtrack.model import Finding

_FORMAT = 1


class Journal:
    """Writes the same lines to each of `paths`. Any thread may add to it."""

    def __init__(self, paths: Sequence[Path], plan: Plan) -> None:
        self.results: list[Result] = []
        self._paths, self._lock = paths, threading.Lock()
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        header = {
            "rocmtrack_validation": _FORMAT,
            "params": plan.params,
            "findings": [vars(finding) for finding in plan.findings],
            "broken": plan.broken,
            "cases": [{name: value for name, value in vars(case).items() if name != "work"} for case in plan.cases],
        }
        self._write([header])

    def add(self, results: Sequence[Result]) -> None:
        with self._lock:
            self._write(map(vars, results))
            self.results += results

    def _write(self, records: Iterable[dict[str, Any]]) -> None:
        lines = "".join(json.dumps(record) + "\n" for record in records)
        for path in self._paths:
            with path.open("a") as file:
                file.write(lines)


def read_journal(path: Path) -> tuple[Plan, list[Result]]:
    lines, results = text.lines(path), []
    try:
        header = json.loads(next(lines))
        if header["rocmtrack_validation"] > _FORMAT:
            raise RocmtrackError(f"{path}: was written by a later release. Upgrade rocmtrack.")
        cases = [Case(**case, work=parse(case["name"].split()).work[0]) for case in header["cases"]]
        findings = [Finding(**finding) for finding in header["findings"]]
        plan = Plan(cases, findings, [(place, why) for place, why in header["broken"]], header["params"])
        for line in lines:
            with contextlib.suppress(json.JSONDecodeError):  # cut short by a kill: that launch did not happen
                results.append(Result(**json.loads(line)))
    except (ValueError, KeyError, TypeError, StopIteration) as error:
        raise RocmtrackError(f"{path}: is a damaged validation journal ({error}). Validate the list again.") from error
    return plan, results
