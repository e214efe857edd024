"""Finding runs again, in the outbox and in MLflow, and loading them."""

import atexit
import re
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from rocmtrack.errors import RocmtrackError
from rocmtrack.model import Run
from rocmtrack.privacy import mask
from rocmtrack.tracking import outbox, ui_links
from rocmtrack.tracking.bundle import read_bundle
from rocmtrack.tracking.store import COMPLETE_TAG, KIND_TAG, PARENT_TAG, STATUS_TAG, UID_TAG, Store

_OURS = f"tags.`{COMPLETE_TAG}` = 'true'"
_SHORTEST_PREFIX = 4


@dataclass
class Listed:
    """A run without its tables. It is either `stored` in MLflow or an `entry` of the outbox."""

    run_id: str
    name: str
    kind: str
    status: str
    started: float
    experiment: str | None
    params: dict[str, str]
    metrics: dict[str, float]
    tags: dict[str, str]
    stored: Any = None
    entry: outbox.Entry | None = None


def in_outbox() -> list[Listed]:
    """Newest first."""
    listed = []
    for entry in outbox.entries():
        try:
            manifest, experiment = entry.manifest(), entry.destination().experiment
        except RocmtrackError:
            continue  # published meanwhile, or damaged, which `sync` reports
        fields = {name: manifest[name] for name in ("name", "kind", "status", "started", "params", "metrics", "tags")}
        listed.append(Listed(run_id=manifest["uid"], experiment=experiment, entry=entry, **fields))
    return listed[::-1]


def in_store(
    store: Store, condition: str = "", experiment: str | None = None, limit: int | None = None
) -> list[Listed]:
    """Our runs that meet an MLflow filter, newest first. Child runs for cases are not among them."""
    names = store.experiment_names() if store.exists else {}
    ids = [id for id, name in names.items() if experiment in (None, name)]
    return [
        Listed(
            run.info.run_id,
            run.info.run_name,
            run.data.tags[KIND_TAG],
            run.data.tags[STATUS_TAG],
            run.info.start_time / 1000,
            names[run.info.experiment_id],
            run.data.params,
            run.data.metrics,
            run.data.tags,
            stored=run,
        )
        for run in store.search(f"{_OURS} AND {condition}" if condition else _OURS, ids, limit)
    ]


def named(store: Store, reference: str) -> list[Listed]:
    """The runs that an id, a prefix of one or a name means, newest first. Only a name can mean several."""
    is_id = len(reference) >= _SHORTEST_PREFIX and re.fullmatch(r"[0-9a-f]+", reference)
    waiting = in_outbox()
    found = [run for run in waiting if is_id and run.run_id.startswith(reference)]
    if is_id and not found:
        found = in_store(store, f"attributes.run_id LIKE '{reference}%'")
        found = found or in_store(store, f"tags.`{UID_TAG}` LIKE '{reference}%'")  # its id from before `sync`
    if len(found) > 1:
        raise RocmtrackError(
            f"{reference} starts several ids: {', '.join(run.run_id for run in found)}. Give more of one."
        )
    if not found:
        pattern = re.sub(r"""['"\\%]""", "_", reference)  # a filter has no way to escape these
        candidates = waiting + in_store(store, f"attributes.run_name LIKE '{pattern}'")
        found = sorted((run for run in candidates if run.name == reference), key=lambda run: -run.started)
    if not found:
        raise RocmtrackError(
            f"{reference} is no file, and no run in {mask(store.uri)} has that id or name. See `rocmtrack list`."
        )
    return found


def load(store: Store, listed: Listed) -> Run:
    if listed.entry:
        return listed.entry.load()
    run = read_bundle(partial(_fetch, store, listed.stored))
    run.run_id, run.name, run.experiment = listed.run_id, listed.name, listed.experiment
    run.tags |= {name: value for name, value in listed.tags.items() if not name.startswith("mlflow.")}
    run.url = ui_links.run_link(ui_links.server_of(store.uri), listed.stored.info.experiment_id, listed.run_id)
    return run


@cache
def _downloads() -> Path:
    folder = tempfile.mkdtemp(prefix="rocmtrack-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _fetch(store: Store, stored: Any, name: str) -> Path:
    location = urlsplit(stored.info.artifact_uri)
    if location.scheme in ("", "file"):
        return Path(url2pathname(location.path) if location.scheme else stored.info.artifact_uri, name)
    with store.session() as client:
        return Path(client.download_artifacts(stored.info.run_id, name, tempfile.mkdtemp(dir=_downloads())))


def delete(store: Store, listed: Listed) -> None:
    """With all runs below it. MLflow only marks them as deleted, until `mlflow gc`."""
    if listed.entry:
        with listed.entry.lock():
            listed.entry.remove()
        return
    with store.session() as client:
        doomed = [listed.stored]
        for run in doomed:
            if KIND_TAG in run.data.tags:
                doomed += store.search(f"tags.`{PARENT_TAG}` = '{run.info.run_id}'")
        for run in reversed(doomed):
            client.delete_run(run.info.run_id)
