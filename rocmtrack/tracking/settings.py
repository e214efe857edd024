"""Where runs go, and MLflow's settings while we use it."""

import contextlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from rocmtrack.process import OUR_VARIABLES

DEFAULT_EXPERIMENT = "rocmtrack"

# MLflow's own defaults block for minutes on a dead server, and a retried request can create a run twice.
_WHILE_IN_USE = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "6",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
}


@dataclass
class Destination:
    """Where a run belongs. An offline run has no `uri`."""

    uri: str | None
    experiment: str | None = None
    parent: str | None = None  # an MLflow run's id, or the uid of one of ours
    adopt: str | None = None  # the run that `mlflow run` made for us to fill


def home() -> Path:
    return Path(os.environ.get("ROCMTRACK_HOME") or platformdirs.user_state_dir("rocmtrack")).absolute()


def tracking_uri() -> str:
    """The store that `mlflow ui` and `mlflow run` would use in this folder, or that the user's script chose."""
    mlflow = sys.modules.get("mlflow")
    chosen = getattr(mlflow, "is_tracking_uri_set", bool)() and mlflow and mlflow.get_tracking_uri()
    return absolute(chosen or os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlflow.db")


def absolute(uri: str) -> str:
    database = sqlite_file(uri)
    return f"sqlite:///{database.absolute()}" if database else uri


def sqlite_file(uri: str) -> Path | None:
    return Path(uri.removeprefix("sqlite:///")) if uri.startswith("sqlite:///") else None


def enclosing_run() -> str | None:
    """The user's own MLflow run, if we are inside one."""
    active = getattr(sys.modules.get("mlflow"), "active_run", lambda: None)()
    return active.info.run_id if active else os.environ.get("MLFLOW_RUN_ID")


def _set_default(name: str, value: str) -> bool:
    if name in os.environ:
        return False
    OUR_VARIABLES.add(name)
    os.environ[name] = value
    return True


@contextlib.contextmanager
def mlflow_settings() -> Iterator[None]:
    """Our defaults for a while, so that a script's own MLflow calls keep theirs. The user's variables win."""
    _set_default("MLFLOW_DISABLE_TELEMETRY", "true")
    applied = [name for name, value in _WHILE_IN_USE.items() if _set_default(name, value)]
    try:
        yield
    finally:
        for name in applied:
            os.environ.pop(name, None)
            OUR_VARIABLES.discard(name)
