"""`--json`: one object a line, with null for what is missing."""

import json
import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from rocmtrack.model import Run


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """pandas' own JSON keeps only some digits."""
    finite = table.replace([math.inf, -math.inf], math.nan)
    columns = [column.astype(object).where(column.notna(), None).tolist() for _, column in finite.items()]
    return [dict(zip(map(str, table), row, strict=True)) for row in zip(*columns, strict=True)]


def run_object(run: Run) -> dict[str, Any]:
    fields = ("run_id", "name", "kind", "status", "url", "params", "metrics")
    findings = [vars(finding) for finding in run.findings]
    return {**{name: getattr(run, name) for name in fields}, "findings": findings, "cases": records(run.cases)}


def print_json(value: Mapping[str, Any]) -> None:
    print(json.dumps(value, allow_nan=False, default=_plain), flush=True)


def _plain(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else str(value)
