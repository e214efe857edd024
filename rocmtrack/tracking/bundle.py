"""A run as a folder of artifacts: `run.json`, which carries the format's version, and the files that it lists.

The outbox and MLflow hold the same folder, so one reader opens both.
"""

import json
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import pandas as pd

from rocmtrack import __version__
from rocmtrack.errors import RocmtrackError
from rocmtrack.model import File, Finding, Run
from rocmtrack.privacy import Secrets
from rocmtrack.tracking import artifacts
from rocmtrack.tracking.tables import read_table, write_table

FORMAT = 1
MANIFEST = "run.json"
UI_TABLE = "cases.json"
_UI_ROWS = 500
_COMPRESS_CELLS = 3_000_000
_PLAIN_FIELDS = ("kind", "uid", "name", "status", "started", "ended", "params", "metrics", "tags")

Value = TypeVar("Value")


class Lazy(MutableMapping[str, Value], Generic[Value]):
    """Values are fetched when first asked for, so that a comparison downloads only what it reads."""

    def __init__(self, loaders: Mapping[str, Callable[[], Value]]) -> None:
        self._loaders = dict(loaders)

    def __getitem__(self, name: str) -> Value:
        self[name] = value = self._loaders[name]()
        return value

    def __setitem__(self, name: str, value: Value) -> None:
        self._loaders[name] = lambda: value

    def __delitem__(self, name: str) -> None:
        del self._loaders[name]

    def __contains__(self, name: object) -> bool:
        return name in self._loaders

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaders)

    def __len__(self) -> int:
        return len(self._loaders)

    def __repr__(self) -> str:
        return f"<{', '.join(self._loaders)}>"


def write_bundle(run: Run, folder: Path, secrets: Secrets) -> None:
    (folder / "tables").mkdir(parents=True)
    (folder / MANIFEST).touch()  # so that no file of the user's takes its name
    tables = {}
    for name, table in {"cases": run.cases, **run.tables}.items():
        file = "cases.csv" if name == "cases" else f"tables/{artifacts.safe_name(name.replace('/', '_'))}.csv"
        file += ".gz" * (name != "cases" and table.size > _COMPRESS_CELLS)
        tables[name] = {"file": file, "columns": write_table(table, folder / file, secrets)}
    ui_table = run.cases.head(_UI_ROWS).to_json(orient="split", index=False, double_precision=15)
    artifacts.write_artifact(ui_table.encode(), folder, UI_TABLE, secrets)
    files = [artifacts.write_artifact(file, folder, name, secrets) for name, file in run.files.items()]
    manifest = {
        "format": FORMAT,
        "written_by": __version__,
        **{name: getattr(run, name) for name in _PLAIN_FIELDS},
        "findings": [vars(finding) for finding in run.findings],
        "tables": tables,
        "files": files,
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1))


def read_manifest(path: Path) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        version = int(manifest["format"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise RocmtrackError(f"{path}: is missing or damaged ({error}). Copy the run again.") from error
    if version > FORMAT:
        raise RocmtrackError(f"{path}: has format {version}, and this release reads up to {FORMAT}. Upgrade rocmtrack.")
    return manifest


def read_bundle(fetch: Callable[[str], Path]) -> Run:
    """`fetch` gives an artifact's local path by its name."""
    manifest = read_manifest(fetch(MANIFEST))

    def table(entry: Mapping[str, Any]) -> pd.DataFrame:
        try:
            return read_table(fetch(entry["file"]), entry["columns"])
        except (OSError, ValueError) as error:
            raise RocmtrackError(f"{entry['file']} of run {manifest['name']} is missing or damaged: {error}") from error

    tables = Lazy({name: partial(table, entry) for name, entry in manifest["tables"].items()})
    return Run(
        **{name: manifest[name] for name in _PLAIN_FIELDS},
        cases=tables.pop("cases"),
        findings=[Finding(**finding) for finding in manifest["findings"]],
        tables=tables,
        files=Lazy[File]({name: partial(fetch, name) for name in manifest["files"]}),
    )
