"""From the outbox to MLflow, exactly once.

Every step can be repeated. A run is found again by its uid, and counts as there only with the tag that is set last.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rocmtrack.errors import StoreError
from rocmtrack.progress import progress
from rocmtrack.tracking import limits, ui_links
from rocmtrack.tracking.bundle import UI_TABLE
from rocmtrack.tracking.outbox import Child, Entry
from rocmtrack.tracking.settings import DEFAULT_EXPERIMENT, Destination
from rocmtrack.tracking.store import CASE_TAG, COMPLETE_TAG, KIND_TAG, PARENT_TAG, STATUS_TAG, UID_TAG, Store

WORKLOAD_TAG = "rocmtrack.workload"
_MLFLOW_STATUS = {"ok": "FINISHED", "killed": "KILLED"}


@dataclass
class Published:
    run_id: str
    name: str
    experiment: str
    url: str


def publish(entry: Entry, store: Store, view_columns: Sequence[str] = ()) -> Published:
    """Put the run into `store`, unless it is there already. The caller holds the entry's lock, and removes it."""
    manifest, destination = entry.manifest(), entry.destination()
    with store.session() as client:
        parent = _parent(store, destination)
        stored = client.get_run(destination.adopt) if destination.adopt else None
        if host := stored or (None if destination.experiment else parent):
            experiment = client.get_experiment(host.info.experiment_id)
        else:
            experiment = store.experiment(destination.experiment or DEFAULT_EXPERIMENT)
        stored = stored or _by_uid(store, manifest["uid"], [experiment.experiment_id])
        resumed = stored is not None
        stored = stored or _create(client, experiment.experiment_id, manifest, parent)
        name = stored.info.run_name
        if COMPLETE_TAG not in stored.data.tags:
            name = manifest["name"]
            _fill(client, entry, manifest, stored)
            _add_children(client, store, entry, manifest, stored, resumed)
            for key, view in ui_links.view_tags(manifest["kind"], view_columns).items():
                if experiment.tags.get(key) != view:
                    client.set_experiment_tag(experiment.experiment_id, key, view)
            _end(client, stored.info.run_id, manifest["status"], manifest)
            client.set_tag(stored.info.run_id, COMPLETE_TAG, "true")
    url = ui_links.run_link(ui_links.server_of(store.uri), experiment.experiment_id, stored.info.run_id)
    return Published(stored.info.run_id, name, experiment.name, url)


def _by_uid(store: Store, uid: str, experiment_ids: Sequence[str] | None = None) -> Any:
    return next(iter(store.search(f"tags.`{UID_TAG}` = '{uid}'", experiment_ids, limit=1)), None)


def _parent(store: Store, destination: Destination) -> Any:
    if not destination.parent:
        return None
    by_id = store.search(f"attributes.run_id = '{destination.parent}'", limit=1)
    return by_id[0] if by_id else _by_uid(store, destination.parent)


def _create(client: Any, experiment_id: str, manifest: Mapping[str, Any], parent: Any) -> Any:
    tags = {UID_TAG: manifest["uid"], **({PARENT_TAG: parent.info.run_id} if parent else {})}
    return client.create_run(experiment_id, int(manifest["started"] * 1000), tags, limits.text(manifest["name"], 250))


def _log(client: Any, run_id: str, values: Mapping[str, Any], tags: Mapping[str, str], seconds: float) -> None:
    """Metrics carry the run's own time, so that logging them again adds no rows."""
    from mlflow.entities import Metric, Param, RunTag

    metrics = [Metric(key, value, int(seconds * 1000), 0) for key, value in limits.numbers(values["metrics"]).items()]
    params = [Param(*item) for item in limits.texts(values["params"]).items()]
    client.log_batch(run_id, metrics, params, [RunTag(*item) for item in limits.texts(tags).items()], synchronous=True)


def _upload(store_uri: str, stored: Any, folder: str) -> None:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    get_artifact_repository(stored.info.artifact_uri, tracking_uri=store_uri).log_artifacts(folder)


def _fill(client: Any, entry: Entry, manifest: Mapping[str, Any], stored: Any) -> None:
    from mlflow.entities import Dataset, DatasetInput

    run_id = stored.info.run_id
    if client.tracking_uri.startswith("http") and stored.info.artifact_uri.startswith(("/", "file:")):
        _check_shared_disk(stored.info.artifact_uri)
    tags = {
        **{name: value for name, value in manifest["tags"].items() if name not in stored.data.tags},
        "mlflow.runName": limits.text(manifest["name"], 250),
        "mlflow.loggedArtifacts": json.dumps([{"path": UI_TABLE, "type": "table"}]),
        KIND_TAG: manifest["kind"],
        UID_TAG: manifest["uid"],
        STATUS_TAG: manifest["status"],
    }
    # Params never change, and `mlflow run` has logged its own.
    params = {name: value for name, value in manifest["params"].items() if name not in stored.data.params}
    _log(client, run_id, {**manifest, "params": params}, tags, manifest["ended"])
    if workload := manifest["tags"].get(WORKLOAD_TAG):
        dataset = Dataset(limits.text(workload, 250), limits.digest(workload), "rocmtrack", "{}")
        client.log_inputs(run_id, [DatasetInput(dataset, [])])
    _upload(client.tracking_uri, stored, str(entry.artifacts))


def _check_shared_disk(artifact_uri: str) -> None:
    """Such an experiment was made without the server, and a client writes its files to the client's own disk."""
    from mlflow.utils.file_utils import local_file_uri_to_path

    folder = Path(local_file_uri_to_path(artifact_uri)).parent.parent
    if not folder.exists() and not folder.parent.exists():
        raise StoreError(
            f"The experiment keeps its artifacts in {folder}, on the server's disk, so they cannot be uploaded. "
            "Use an experiment that was created through the server."
        )


def _add_children(
    client: Any, store: Store, entry: Entry, manifest: Mapping[str, Any], parent: Any, resumed: bool
) -> None:
    experiment_id, children = parent.info.experiment_id, entry.children()
    earlier = store.search(f"tags.`{PARENT_TAG}` = '{parent.info.run_id}'", [experiment_id]) if resumed else []
    by_uid = {run.data.tags.get(UID_TAG): run for run in earlier}
    with progress("Logging cases", len(children)) as advance:
        for number, child in enumerate(children):
            uid = f"{manifest['uid']}/{number}"
            stored = by_uid.get(uid) or _create_child(client, parent, uid, child, manifest)
            if stored.info.status == "RUNNING":
                _log(client, stored.info.run_id, vars(child), {}, manifest["ended"])
                if entry.child_folder(number).exists():
                    _upload(store.uri, stored, str(entry.child_folder(number)))
                _end(client, stored.info.run_id, child.status, manifest)
            advance(1)


def _create_child(client: Any, parent: Any, uid: str, child: Child, manifest: Mapping[str, Any]) -> Any:
    tags = limits.texts({UID_TAG: uid, PARENT_TAG: parent.info.run_id, CASE_TAG: child.case, STATUS_TAG: child.status})
    return client.create_run(
        parent.info.experiment_id, int(manifest["started"] * 1000), tags, limits.text(child.name, 250)
    )


def _end(client: Any, run_id: str, status: str, manifest: Mapping[str, Any]) -> None:
    client.set_terminated(run_id, _MLFLOW_STATUS.get(status, "FAILED"), int(manifest["ended"] * 1000))
