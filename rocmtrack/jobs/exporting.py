"""Writing runs into one archive."""

from pathlib import Path

from rocmtrack.digests import digest
from rocmtrack.errors import RocmtrackError
from rocmtrack.jobs import saving
from rocmtrack.jobs.anonymizing import Anonymizer
from rocmtrack.model import Run
from rocmtrack.phrases import counted, some
from rocmtrack.privacy import Secrets
from rocmtrack.progress import say
from rocmtrack.tracking import archive, loading
from rocmtrack.tracking.artifacts import safe_name
from rocmtrack.tracking.settings import Destination, tracking_uri
from rocmtrack.tracking.store import ANONYMOUS_TAG, store_at


def export(*runs: Run | str, output: str | Path | None = None, anonymize: bool = False, force: bool = False) -> Path:
    """Write runs of the store or the outbox, with all runs under them, as an archive. Returns its path.

    `anonymize` removes hosts, users and paths. An `output` that exists is replaced only with `force`.
    """
    if not runs:
        raise RocmtrackError("No run was given to export. See `rocmtrack list`.")
    store = store_at(tracking_uri())
    named = [loading.newest(store, str(run.run_id if isinstance(run, Run) else run)) for run in runs]
    chosen = {run.uid: run for top in named for run in (top, *loading.below(store, top))}
    loaded = {uid: loading.load(store, listed) for uid, listed in chosen.items()}
    secrets = Anonymizer(loaded.values()) if anonymize else Secrets()
    path = Path(output or f"{safe_name(secrets.mask(named[0].name).replace('/', '_'))}.rocmtrack.zip")
    if path.exists() and not force:
        raise RocmtrackError(f"{path}: exists already. Name another file with --output, or replace it with --force.")
    # An anonymous copy is another run, so that a store can hold it beside the original.
    uids = {
        reference: digest(uid, 32) if anonymize else uid
        for uid, listed in chosen.items()
        for reference in (uid, listed.run_id)
    }
    entries, left_out = [], []
    for uid, listed in chosen.items():
        run, manifest = loaded.pop(uid), loading.manifest(store, listed)
        run.uid = uids[uid]
        # What the store has added for us, such as the pin of a baseline, holds only there.
        run.tags = {
            name: value
            for name, value in run.tags.items()
            if name in manifest["tags"] or not name.startswith("rocmtrack.")
        }
        if isinstance(secrets, Anonymizer):
            left_out += secrets.strip(run, manifest["drawn"])
            run.tags[ANONYMOUS_TAG] = "true"
        _check_files(run)
        destination = Destination(
            None, listed.experiment and secrets.mask(listed.experiment), uids.get(listed.parent or "")
        )
        entries.append(saving.save_again(run, manifest, destination, secrets))
    archive.write_archive(entries, path)
    if names := some(dict.fromkeys(left_out), 5):
        say(f"Left out {counted(len(left_out), 'file')} that could not be made anonymous: {names}.")
    return path


def _check_files(run: Run) -> None:
    for files in (run.files, *run.case_files.values()):
        if missing := [name for name, file in files.items() if isinstance(file, Path) and not file.is_file()]:
            raise RocmtrackError(f"Run {run.name} has lost {some(missing, 5)}. Was the store's mlruns folder moved?")
