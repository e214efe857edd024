"""Listing, loading and deleting runs."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from rocmtrack.errors import RocmtrackError, StoreError
from rocmtrack.jobs.reading import read
from rocmtrack.model import Run
from rocmtrack.progress import say
from rocmtrack.tracking import loading
from rocmtrack.tracking.settings import DEFAULT_EXPERIMENT, tracking_uri
from rocmtrack.tracking.store import KIND_TAG, store_at

Source = Run | str | Path


def is_path(source: Source) -> bool:
    return isinstance(source, Path) or (isinstance(source, str) and os.path.exists(source))


def load(source: Source, **options: Any) -> Run:
    """A run by its id, a unique prefix of it or its name; or the run that a path makes, which is logged nowhere.

    Of several runs with one name it is the newest. `options` are those of `import_` that shape a path's run.
    """
    if isinstance(source, Run):
        return source
    if is_path(source):
        settings = {name: str(value) for name, value in options.pop("params", {}).items()}
        run = read([Path(source)], settings, **options)
        run.name = run.name or Path(source).resolve().name
        return run
    store = store_at(tracking_uri())
    newest, *older = loading.named(store, str(source))
    if older:
        say(f"{len(older) + 1} runs are named {source}; this is the newest, {newest.run_id}.")
    return loading.load(store, newest)


def listed(
    kind: str | None = None, experiment: str | None = None, filter: str = "", limit: int | None = None
) -> list[loading.Listed]:
    """Runs in the store and, unless there is a filter, in the outbox; newest first."""
    waiting = [
        run
        for run in loading.in_outbox()
        if not filter and kind in (None, run.kind) and experiment in (None, run.experiment or DEFAULT_EXPERIMENT)
    ]
    if kind and not kind.isidentifier():
        raise RocmtrackError(f"{kind!r} is no kind of run. Try capture, validate, profile, att or retune.")
    conditions = [filter] * bool(filter) + [f"tags.`{KIND_TAG}` = '{kind}'"] * bool(kind)
    try:
        stored = loading.in_store(store_at(tracking_uri()), " AND ".join(conditions), experiment, limit)
    except StoreError as error:
        if not waiting:
            raise
        say(f"{error} Only the outbox is listed.")
        stored = []
    return sorted(waiting + stored, key=lambda run: -run.started)[:limit]


def runs(
    kind: str | None = None, experiment: str | None = None, filter: str = "", limit: int | None = None
) -> pd.DataFrame:
    """A row for each run, newest first. `filter` is an MLflow filter, such as "params.`gpu.arch` = 'gfx942'"."""
    return run_table(listed(kind, experiment, filter, limit))


def run_table(found: list[loading.Listed]) -> pd.DataFrame:
    rows = [
        (
            *(run.run_id, run.name, run.kind, run.status, pd.Timestamp.fromtimestamp(int(run.started))),
            *(run.params.get("gpu.arch"), run.params.get("gpu.cus"), run.params.get("rocm.version")),
            *(
                run.metrics.get("cases/count"),
                run.metrics.get("time/total_us"),
                run.experiment if run.stored else "(outbox)",
            ),
        )
        for run in found
    ]
    columns = ["run_id", "name", "kind", "status", "started", "arch", "cus", "rocm", "cases", "total_us", "experiment"]
    return pd.DataFrame(rows, columns=columns).astype({"cases": "Int64", "total_us": "float64"})


def delete(source: Run | str) -> str:
    """Delete a run and its child runs, from MLflow or from the outbox. Returns its id."""
    reference = str(source.run_id if isinstance(source, Run) else source)
    store = store_at(tracking_uri())
    found = loading.named(store, reference)
    if len(found) > 1:
        raise RocmtrackError(
            f"{len(found)} runs are named {reference}: {', '.join(run.run_id for run in found)}. Give an id."
        )
    loading.delete(store, found[0])
    return found[0].run_id
