"""Publishing what waits in the outbox, or was carried here from another machine."""

from dataclasses import dataclass, field
from pathlib import Path

from rocmtrack.errors import RocmtrackError
from rocmtrack.kinds import kind_named
from rocmtrack.tracking import outbox
from rocmtrack.tracking.publishing import Published, publish
from rocmtrack.tracking.settings import absolute, tracking_uri
from rocmtrack.tracking.store import store_at


@dataclass
class Synced:
    published: list[Published] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def sync(*paths: str | Path, to: str | None = None) -> Synced:
    """Publish the outbox, or the runs in `paths`, which are left as they are."""
    result = Synced()
    carried = [outbox.Entry(file.parent) for path in paths for file in sorted(Path(path).rglob("entry.json"))]
    for entry in carried if paths else outbox.entries():
        try:
            with entry.lock():
                if entry.folder.exists():
                    uri = absolute(to) if to else (not paths and entry.destination().uri) or tracking_uri()
                    columns = kind_named(entry.manifest()["kind"]).view_columns
                    result.published.append(publish(entry, store_at(uri), columns))
                    if not paths:
                        entry.remove()
        except RocmtrackError as error:
            result.problems.append(str(error))
    return result
