"""Runs on disk that MLflow does not have yet.

An entry is a folder named by the run's uid: `artifacts/` (the bundle), `children/<n>/` (the files of child runs) and
`entry.json` (where it belongs, and the child runs). It appears whole, by a rename, or not at all.
"""

import json
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from filelock import FileLock

from rocmtrack.errors import RocmtrackError
from rocmtrack.model import File, Run
from rocmtrack.privacy import Secrets, mask
from rocmtrack.tracking.artifacts import write_artifact
from rocmtrack.tracking.bundle import FORMAT, MANIFEST, read_bundle, read_manifest, write_bundle
from rocmtrack.tracking.settings import Destination, home


@dataclass
class Child:
    """A case as a run of its own, so that the MLflow UI can chart it across machines."""

    case: str
    name: str
    status: str
    params: dict[str, str]
    metrics: dict[str, float]
    files: dict[str, File] = field(default_factory=dict)


@dataclass
class Entry:
    folder: Path

    @property
    def artifacts(self) -> Path:
        return self.folder / "artifacts"

    def manifest(self) -> dict:
        return read_manifest(self.artifacts / MANIFEST)

    def destination(self) -> Destination:
        return Destination(**read_manifest(self.folder / "entry.json")["destination"])

    def children(self) -> list[Child]:
        return [Child(**child) for child in read_manifest(self.folder / "entry.json")["children"]]

    def child_folder(self, number: int) -> Path:
        return self.folder / "children" / str(number)

    def load(self) -> Run:
        run = read_bundle(self.artifacts.joinpath)
        run.run_id, run.experiment = run.uid, self.destination().experiment
        return run

    def lock(self) -> FileLock:
        """Held while publishing. Entries share a few lock files, which therefore need no cleaning up."""
        return FileLock(home() / "locks" / f"entry-{self.folder.name[:2]}.lock")

    def remove(self) -> None:
        """Renamed first, so that a half-removed entry is never taken for a run."""
        with tempfile.TemporaryDirectory(prefix=".gone-", dir=self.folder.parent) as trash:
            self.folder.rename(Path(trash) / "entry")


def entries() -> list[Entry]:
    """Oldest first."""
    folders = [file.parent for file in (home() / "outbox").glob("[!.]*/entry.json")]
    return [Entry(folder) for folder in sorted(folders, key=lambda folder: folder.stat().st_mtime_ns)]


def save(run: Run, children: Sequence[Child], destination: Destination, secrets: Secrets) -> Entry:
    """The store's password is not saved: `sync` takes it from the environment again."""
    outbox = home() / "outbox"
    entry, draft = Entry(outbox / str(run.uid)), None
    try:
        outbox.mkdir(parents=True, exist_ok=True)
        draft = Entry(Path(tempfile.mkdtemp(prefix=".draft-", dir=outbox)))
        write_bundle(run, draft.artifacts, secrets)
        for number, child in enumerate(children):
            for name, file in child.files.items():
                write_artifact(file, draft.child_folder(number), name, secrets)
        content = {
            "format": FORMAT,
            "destination": asdict(replace(destination, uri=destination.uri and mask(destination.uri))),
            "children": [vars(replace(child, files={})) for child in children],
        }
        (draft.folder / "entry.json").write_text(json.dumps(content))
        with entry.lock():
            if entry.folder.exists():  # the same import, not yet published
                entry.remove()
            draft.folder.rename(entry.folder)
    except OSError as error:
        raise RocmtrackError(
            f"Cannot save the run in {outbox}: {error}. Free some space, or point ROCMTRACK_HOME elsewhere."
        ) from error
    finally:
        if draft:
            shutil.rmtree(draft.folder, ignore_errors=True)
    return entry
