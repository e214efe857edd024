"""Finding a kernel again after it was renamed, as Tensile's and templated kernels are with every change."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import product

import pandas as pd

from rocmtrack.kinds.trace.alignment import likeness
from rocmtrack.kinds.trace.names import UNNAMED
from rocmtrack.lazy import Lazy
from rocmtrack.model import Run

_LEAST_LIKENESS = 0.7
_MOST_CANDIDATES = 100


def with_renames_undone(runs: Sequence[Run]) -> list[Run]:
    """Each later run's cases under the names that they have in the first."""
    return [*runs[:1], *(_renamed(run, dict(_renames(runs[0], run))) for run in runs[1:])]


def _renames(base: Run, new: Run) -> Iterator[tuple[str, str]]:
    """Among the cases without a partner: those with the same code, and then named ones with much the same."""
    if not base.kind == new.kind == "att":
        return
    gone, come = (
        dict(cases[["case", "choice"]][cases["choice"].notna() & ~cases["case"].isin(others["case"])].values.tolist())
        for cases, others in ((base.cases, new.cases), (new.cases, base.cases))
    )

    @cache
    def executed(run: Run, case: str) -> list[str]:
        rows = run.tables["instructions"]
        return list(rows["instruction"][(rows["case"] == case) & (rows["hits"] > 0)].tolist())

    def score(old: str, name: str) -> float:
        if gone[old] == come[name]:
            return 2
        if UNNAMED in old + name or len(gone) * len(come) > _MOST_CANDIDATES:
            return 0
        return likeness(executed(base, old), executed(new, name))

    scores = {pair: score(*pair) for pair in product(sorted(gone), sorted(come))}
    for old, name in sorted(scores, key=scores.__getitem__, reverse=True):
        if scores[old, name] >= _LEAST_LIKENESS and old in gone and name in come:
            del gone[old], come[name]
            yield name, old


def _renamed(run: Run, names: dict[str, str]) -> Run:
    def restated(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(case=table["case"].replace(names)) if "case" in table else table

    tables = Lazy({name: partial(lambda name: restated(run.tables[name]), name) for name in run.tables})
    return replace(run, cases=restated(run.cases), tables=tables) if names else run
