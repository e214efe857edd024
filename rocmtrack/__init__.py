"""Record AMD GPU work as MLflow runs, and learn why it got slower.

Names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "Finding": "model",
    "Run": "model",
    "RocmtrackError": "errors",
    "Workflow": "jobs.workflows",
    "att": "jobs.tracing",
    "capture": "jobs.capturing",
    "compare": "jobs.comparing",
    "delete": "jobs.browsing",
    "export": "jobs.exporting",
    "history": "jobs.following",
    "import_": "jobs.importing",
    "load": "jobs.browsing",
    "log": "jobs.timings",
    "pin": "jobs.baselines",
    "profile": "jobs.profiling",
    "retune": "jobs.retuning",
    "runs": "jobs.browsing",
    "sweep": "jobs.sweeping",
    "sync": "jobs.syncing",
    "unpin": "jobs.baselines",
    "validate": "jobs.validating",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rocmtrack' has no attribute {name!r}")
    return getattr(import_module(f"rocmtrack.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
