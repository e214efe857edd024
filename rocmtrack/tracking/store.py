"""One MLflow store: opening it, finding runs in it, and turning its failures into messages."""

import contextlib
import hashlib
import logging
import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any

from filelock import FileLock

from rocmtrack.errors import RocmtrackError, StoreError
from rocmtrack.privacy import mask
from rocmtrack.tracking.settings import mlflow_settings, sqlite_file

KIND_TAG = "rocmtrack.kind"
UID_TAG = "rocmtrack.uid"
STATUS_TAG = "rocmtrack.status"
COMPLETE_TAG = "rocmtrack.complete"
CASE_TAG = "rocmtrack.case"
PARENT_TAG = "mlflow.parentRunId"

_PAGE_RUNS = 1000


class Store:
    def __init__(self, uri: str) -> None:
        self.uri = uri
        self.database = sqlite_file(uri)

    @property
    def exists(self) -> bool:
        """Looking at runs must not leave an empty database behind."""
        return not self.database or self.database.exists()

    @contextlib.contextmanager
    def session(self) -> Iterator[Any]:
        """MLflow's client. Whatever goes wrong with it becomes a `StoreError`."""
        logger = logging.getLogger("mlflow")
        try:
            with mlflow_settings():
                import mlflow  # noqa: F401  (it sets its logger's level on import)

                level = logger.level
                logger.setLevel(logging.ERROR)
                try:
                    yield self._client
                finally:
                    logger.setLevel(level)
        except RocmtrackError:
            raise
        except Exception as error:  # MLflow passes on the exceptions of every driver beneath it
            raise StoreError(mask(f"The MLflow store {self.uri} {_cause(error)}")) from error

    @cached_property
    def _client(self) -> Any:
        from mlflow import MlflowClient

        if not self.database:
            return MlflowClient(self.uri)
        import mlflow.store.tracking.sqlalchemy_store  # noqa: F401  (slow, so it is done outside the lock)

        self.database.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self.database}.lock"):  # processes that create the tables at once crash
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
        folder = re.sub(r"[^\w-]", "_", experiment)[:40] + "-" + hashlib.sha256(experiment.encode()).hexdigest()[:6]
        return (self.database.parent / "mlruns" / folder).as_uri() if self.database else None

    def experiment_names(self) -> dict[str, str]:
        """By id."""
        with self.session() as client:
            return {found.experiment_id: found.name for found in _pages(client.search_experiments)}

    def search(
        self, condition: str, experiment_ids: Sequence[str] | None = None, limit: int | None = None
    ) -> list[Any]:
        """MLflow's runs that meet a filter, newest first, in every experiment unless some are given."""
        if not self.exists:
            return []
        with self.session() as client:
            ids = list(self.experiment_names() if experiment_ids is None else experiment_ids)
            return list(_pages(client.search_runs, limit, experiment_ids=ids, filter_string=condition)) if ids else []


def _pages(search: Any, limit: int | None = None, **query: Any) -> Iterator[Any]:
    token, left = None, limit or float("inf")
    while left > 0:
        page = search(**query, max_results=int(min(left, _PAGE_RUNS)), page_token=token)
        yield from page
        token, left = page.token, left - len(page)
        if not token:
            return


def _cause(error: Exception) -> str:
    text = " ".join(str(error).split())
    causes = {
        r"Connection refused|Failed to (establish|resolve)": "cannot be reached. Check the address and the server.",
        r"timed out|timeout": "did not answer in time. Check the server, or raise MLFLOW_HTTP_REQUEST_TIMEOUT.",
        r"\b401\b": "refused the login. Check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD.",
        r"Invalid Host header": "rejected the host name. Add it to the server's --allowed-hosts.",
    }
    return next((cause for pattern, cause in causes.items() if re.search(pattern, text)), f"failed: {text[:400]}")


@cache
def store_at(uri: str) -> Store:
    return Store(uri)
