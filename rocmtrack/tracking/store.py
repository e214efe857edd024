"""One MLflow store: opening it, finding runs in it, and turning its failures into messages."""

import contextlib
import gc
import logging
import math
import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from filelock import FileLock

from rocmtrack.digests import digest
from rocmtrack.errors import RocmtrackError, StoreError
from rocmtrack.privacy import Secrets, mask
from rocmtrack.tracking.settings import TIMEOUT_SECONDS, mlflow_settings, sqlite_file

KIND_TAG = "rocmtrack.kind"
UID_TAG = "rocmtrack.uid"
STATUS_TAG = "rocmtrack.status"
COMPLETE_TAG = "rocmtrack.complete"
CASE_TAG = "rocmtrack.case"
WORKLOAD_TAG = "rocmtrack.workload"
PROVISIONAL_TAG = "rocmtrack.provisional"  # a run with the same uid that ended later may take its place
ANONYMOUS_TAG = "rocmtrack.anonymous"
PUBLISHED_TAG = "rocmtrack.published"  # when publishing began, in seconds; the start time is the job's
RESUMED_TAG = "rocmtrack.resumed"
BELONGS_TAG = "rocmtrack.parent"  # the parent's uid or id, which is known even before the parent is published
PARENT_TAG = "mlflow.parentRunId"

_PAGE_RUNS = 1000
_SERVER_PAGE_RUNS = 250  # a server must answer each page within the time limit
_SILENT = "did not answer in time. Check the server, or raise MLFLOW_HTTP_REQUEST_TIMEOUT."
# Faults of the whole store, which the next run would meet too.
_CAUSES = {
    r"Connection refused|Failed to (establish|resolve)|not translate host": (
        "cannot be reached. Check the address and the server."
    ),
    r"timed out|timeout ex": _SILENT,
    r"error code 401|401 Client|UNAUTHENTICATED|authentication failed|no password": (
        "refused the login. Check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or the URI's password."
    ),
    r"Invalid Host header": "rejected the host name. Add it to the server's --allowed-hosts.",
    r"CERTIFICATE_VERIFY_FAILED": "has a certificate that is not trusted. Set MLFLOW_TRACKING_SERVER_CERT_PATH.",
    r"disk is full|No space left|quota exceeded": "is on a full disk. Free some space there.",
    r"file is not a database|disk image is malformed": "is no SQLite database, or a damaged one. Check the path.",
}


class Unavailable(StoreError):
    """The store takes no run at all for now."""


class Silent(Unavailable):
    """A request timed out."""


class Store:
    def __init__(self, uri: str) -> None:
        self.uri = uri
        self.database = sqlite_file(uri)
        self.is_server = uri.startswith(("http:", "https:"))
        self.silent_at = -math.inf  # when it last answered nothing at all, on the monotonic clock

    @property
    def exists(self) -> bool:
        """Looking at runs must not leave an empty database behind."""
        return not self.database or self.database.exists()

    @contextlib.contextmanager
    def session(self) -> Iterator[Any]:
        """MLflow's client. Whatever goes wrong with it becomes a `StoreError`."""
        logger = logging.getLogger("mlflow")
        try:
            self.load_libraries()  # before the logger's level is read, which MLflow sets on import
            with mlflow_settings():
                level = logger.level
                logger.setLevel(logging.ERROR)
                try:
                    yield self._client
                finally:
                    logger.setLevel(level)
        except RocmtrackError:
            raise
        except Exception as error:  # MLflow passes on the exceptions of every driver beneath it
            raise self._failure(" ".join(str(error).split())) from error

    def load_libraries(self) -> None:
        """Without touching the store."""
        with mlflow_settings():
            _import("mlflow.store.tracking.sqlalchemy_store" if self.database else "mlflow")

    def is_alive(self) -> bool:
        """A server that is swamped still answers this, which needs neither a login nor its database."""
        if not self.is_server:
            return False
        with contextlib.suppress(StoreError), self.session():
            from mlflow.utils.credentials import get_default_host_creds
            from mlflow.utils.rest_utils import http_request

            return bool(http_request(get_default_host_creds(self.uri), "/health", "GET", timeout=2).ok)
        return False

    def _failure(self, text: str) -> StoreError:
        cause = next((cause for pattern, cause in _CAUSES.items() if re.search(pattern, text)), None)
        if cause == _SILENT:
            return Silent(mask(f"The MLflow store {self.uri} {cause}"))
        if cause:
            return Unavailable(mask(f"The MLflow store {self.uri} {cause}"))
        if status := re.search(r"(?:too many|error code|^) ?(5\d\d) (?:error|Server Error|!=)", text):
            text = f"it answered HTTP {status[1]}. See the server's log."
        elif re.search(r"Connection (aborted|reset|broken)", text):
            text = "it closed the connection. See the server's log."
        elif re.search(r"Permission denied'|PERMISSION_DENIED|403 Client", text):
            text = "this user lacks the permission. Ask the server's admin, or use another experiment."
        return StoreError(f"The MLflow store {mask(self.uri)} failed: {Secrets([self.uri]).mask(text)[:400]}")

    @cached_property
    def _client(self) -> Any:
        from mlflow import MlflowClient

        if self.uri.startswith(("postgresql", "mysql")):  # MLflow would try a dead database for minutes
            from sqlalchemy import NullPool, create_engine

            probe = create_engine(self.uri, poolclass=NullPool, connect_args={"connect_timeout": TIMEOUT_SECONDS})
            probe.connect().close()
        if not self.database:
            return MlflowClient(self.uri)
        self.database.parent.mkdir(parents=True, exist_ok=True)
        # Processes that create or migrate the tables at once crash. A store that we can only read needs no lock.
        with (
            FileLock(f"{self.database}.lock") if os.access(self.database.parent, os.W_OK) else contextlib.nullcontext()
        ):
            if not self.database.exists() or not self.database.stat().st_size:
                _create_database(self.database)
            with contextlib.closing(sqlite3.connect(self.database, timeout=60)) as opened:  # as for a dead one
                opened.execute("PRAGMA schema_version")
            return MlflowClient(self.uri)

    def experiment(self, name: str) -> Any:
        """The experiment of that name, created if need be."""
        with self.session() as client:
            if not (experiment := client.get_experiment_by_name(name)):
                try:
                    client.create_experiment(name, self._artifact_location(name))
                except Exception as error:
                    if getattr(error, "error_code", None) != "RESOURCE_ALREADY_EXISTS":  # another process was first
                        raise
                experiment = client.get_experiment_by_name(name)
        if experiment.lifecycle_stage != "active":
            raise StoreError(
                f"The experiment {name} was deleted. Name another with --experiment, or restore it: "
                f"mlflow experiments restore -x {experiment.experiment_id}"
            )
        return experiment

    def _artifact_location(self, experiment: str) -> str | None:
        """Beside the database. MLflow's default is the folder in which the process happened to start."""
        folder = re.sub(r"[^\w-]", "_", experiment)[:40] + "-" + digest(experiment, 6)
        return (self.database.parent / "mlruns" / folder).as_uri() if self.database else None

    def experiment_names(self) -> dict[str, str]:
        """By id."""
        with self.session() as client:
            return {found.experiment_id: found.name for found in self._pages(client.search_experiments)}

    def search(
        self, condition: str, experiment_ids: Sequence[str] | None = None, limit: int | None = None
    ) -> list[Any]:
        """MLflow's runs that meet a filter, newest first, in every experiment unless some are given."""
        if not self.exists:
            return []
        with self.session() as client:
            ids = list(self.experiment_names() if experiment_ids is None else experiment_ids)
            runs = self._pages(client.search_runs, limit, experiment_ids=ids, filter_string=condition)
            return list(runs) if ids else []

    def tagged(self, tag: str, value: str, experiment_ids: Sequence[str] | None = None) -> list[Any]:
        """`value` is an id, and so needs no escaping."""
        return self.search(f"tags.`{tag}` = '{value}'", experiment_ids)

    def run(self, run_id: str) -> Any:
        """None if there is no such run, or if it was deleted."""
        with self.session() as client:
            try:
                run = client.get_run(run_id)
            except Exception as error:
                if getattr(error, "error_code", None) not in ("RESOURCE_DOES_NOT_EXIST", "PERMISSION_DENIED"):
                    raise
                return None  # a server with a login denies what does not exist
        return run if run.info.lifecycle_stage == "active" else None

    def _pages(self, search: Any, limit: int | None = None, **query: Any) -> Iterator[Any]:
        token, left = None, limit or math.inf
        while left > 0:
            size = min(left, _SERVER_PAGE_RUNS if self.is_server else _PAGE_RUNS)
            page = search(**query, max_results=int(size), page_token=token)
            yield from page
            token, left = page.token, left - len(page)
            if not token:
                return


def local_folder(artifact_uri: str) -> Path | None:
    location = urlsplit(artifact_uri)
    if location.scheme == "file":
        from urllib.request import url2pathname

        return Path(url2pathname(location.path))
    return None if location.scheme else Path(artifact_uri)


def _import(module: str) -> None:
    """With the garbage collector paused, as it would walk MLflow's new objects over and over."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        import_module(module)
    finally:
        if was_on:
            gc.enable()


def _create_database(database: Path) -> None:
    """Aside, as MLflow's migrations cannot resume after a kill."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    draft = database.with_name(f"{database.name}.draft")
    for leftover in (draft, Path(f"{draft}-journal")):
        leftover.unlink(missing_ok=True)
    SqlAlchemyStore(f"sqlite:///{draft}", (database.parent / "mlruns").as_uri()).engine.dispose()
    draft.replace(database.resolve())


@cache
def store_at(uri: str) -> Store:
    return Store(uri)
