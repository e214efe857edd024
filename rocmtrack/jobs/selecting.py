"""From what a user names as one side of a comparison to its runs."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeAlias

from rocmtrack.comparison.sides import COMPARISON_KIND
from rocmtrack.errors import RocmtrackError, StoreError
from rocmtrack.jobs import browsing
from rocmtrack.jobs.browsing import Source
from rocmtrack.jobs.recording import WORKLOAD_TAG
from rocmtrack.model import Run, storable
from rocmtrack.privacy import Secrets
from rocmtrack.tracking import loading
from rocmtrack.tracking.settings import tracking_uri
from rocmtrack.tracking.store import store_at

Sources: TypeAlias = Source | Iterable["Sources"]

_FILTER = re.compile(r"\s*(params?|tags?|metrics?|attributes?|datasets?)\..*([=<>]|\s(i?like|is|in)\b)", re.IGNORECASE)


def runs_of(side: Sources) -> list[Run]:
    """A run, a path, several of them (a list, or text with commas), or an MLflow filter. Each run counts once."""
    if not (runs := _all_of(side)):
        raise RocmtrackError("A side of the comparison is an empty list. Give at least one run.")
    return list(map(_masked, _distinct(runs)))


def loaded(listed: loading.Listed) -> Run:
    return loading.load(store_at(tracking_uri()), listed)


def _all_of(side: Sources) -> list[Run]:
    if isinstance(side, str) and not browsing.is_path(side):
        return _filtered(side) if _FILTER.match(side) else _named(side)
    return [browsing.load(side)] if isinstance(side, Source) else [run for one in side for run in _all_of(one)]


def _filtered(condition: str) -> list[Run]:
    found = [run for run in browsing.listed(filter=condition) if run.kind != COMPARISON_KIND]
    if not found:
        raise RocmtrackError(f"No run meets the filter {condition}. Try it with `rocmtrack list --filter`.")
    return list(map(loaded, found))


def _named(text: str) -> list[Run]:
    """A name may hold commas itself, so it is tried whole before it is taken for a list."""
    parts = [part.strip() for part in text.split(",") if part.strip()]
    if len(parts) > 1 and all(map(browsing.is_path, parts)):
        return list(map(browsing.load, parts))
    try:
        return [browsing.load(text)]
    except RocmtrackError as error:
        if len(parts) < 2 or isinstance(error, StoreError):
            raise
    return list(map(browsing.load, parts))


def _masked(run: Run) -> Run:
    """A stored run was masked when it was saved. A path's was not, and reports travel."""
    return run if run.run_id else replace(run, params=Secrets(run.params.values()).mask_values(run.params))


def _distinct(runs: Sequence[Run]) -> list[Run]:
    """A run that is named twice would pass for two launches that agree."""
    return list({run.run_id or run.params.get("input.path") or id(run): run for run in runs}.values())


def workload_of(run: Run | loading.Listed) -> str:
    """A path's run has no tag yet, and goes by the name that `import` would give it."""
    named = run.params.get("workload.name") or run.params.get("workload.command")
    return storable(run.tags.get(WORKLOAD_TAG) or named or run.name)
