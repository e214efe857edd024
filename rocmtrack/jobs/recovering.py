"""Making runs of what killed jobs left in their folders."""

from pathlib import Path
from typing import Any

from rocmtrack.errors import RocmtrackError
from rocmtrack.jobs import saving
from rocmtrack.jobs.reading import read
from rocmtrack.jobs.recording import complete, default_name
from rocmtrack.model import Run
from rocmtrack.privacy import Secrets
from rocmtrack.progress import say
from rocmtrack.tracking import disk, outbox
from rocmtrack.tracking.bundle import read_manifest
from rocmtrack.tracking.settings import Destination, home
from rocmtrack.tracking.store import PROVISIONAL_TAG, WORKLOAD_TAG
from rocmtrack.tracking.work import JOB_FILE, WorkFolder, may_be_running

# These spend no GPU time, and their inputs are still there.
_NOTHING_TO_LOSE = ("import", "timings", "compare")


def recover(work: WorkFolder, own: bool = True) -> outbox.Entry | None:
    """Put a dead job's run into the outbox. A folder that is not our `own` was carried here, and stays as it is."""
    if not own:
        return None if work.is_saved else _save(work, _note_of(work), own)
    with work.claimed() as is_free:
        if not is_free:
            return None
        entry = None
        if (work.path / JOB_FILE).exists():
            if not (note := _note_of(work)):
                return None
            still_written = work.has_writer()
            entry = _save(work, note, own)
            if still_written:
                say(f"A killed job's workload still writes to {work.path}. A later `sync` brings its run up to date.")
                return entry
            if entry and "job_files_kept" in _codes(entry):
                _kept(work).parent.mkdir(exist_ok=True)
                disk.discard(_kept(work))
                work.path.rename(_kept(work))
        disk.discard(work.path)
        return entry


def _codes(entry: outbox.Entry) -> set[str]:
    return {finding["code"] for finding in entry.manifest()["findings"]}


def _kept(work: WorkFolder) -> Path:
    return home() / "kept" / f"{work.path.name}-job"


def _note_of(work: WorkFolder) -> dict[str, Any] | None:
    note = read_manifest(work.path / JOB_FILE)
    if may_be_running(note):
        say(f"The job in {work.path} may still be running on {note['host']}, so it is left for now.")
        return None
    return note


def _save(work: WorkFolder, note: dict[str, Any] | None, own: bool) -> outbox.Entry | None:
    if not note or not str(note["uid"]).isalnum():
        return None
    saved = outbox.Entry(work.path.parents[1] / "outbox" / note["uid"])
    is_own_work = saved.folder.exists() and not _codes(saved) & {"job_killed", "job_failed"}
    if is_own_work and ("status" in note or saved.manifest()["ended"] > note["seen"]):
        return None  # killed just after saving, or a sweep that has been run again since
    destination = Destination(**note["destination"] | ({} if own else {"uri": None}))
    run = _read(work, note)
    if run is None and not destination.adopt and (note["kind"] in _NOTHING_TO_LOSE or "error" in note):
        return None
    if run is None:
        run = Run(note["kind"])
        if work.files():
            where = _kept(work) if own else work.path
            run.find("job_files_kept", f"No case could be read from the job's files. They are in {where}.")
    _describe(run, note, work)
    return saving.save(run, destination, Secrets(run.params.values()), note["children"])


def _read(work: WorkFolder, note: dict[str, Any]) -> Run | None:
    try:
        run = read([work.path], note["params"])
    except RocmtrackError:
        return None
    del run.params["input.path"]  # the folder is about to go
    return run if run.kind == note["kind"] else None


def _describe(run: Run, note: dict[str, Any], work: WorkFolder) -> None:
    """A job that was killed while saving had noted how it ended."""
    run.uid, run.started = note["uid"], note["started"]
    run.ended = max([note["seen"], *(file.stat().st_mtime for file in work.files())])
    run.log_params(note["params"])
    run.tags |= note["tags"] | {PROVISIONAL_TAG: "true"}
    run.name = note["name"] or default_name(run.tags[WORKLOAD_TAG], run)
    if "error" in note:
        run.status = "partial" if "status" in note else "failed"
        run.find("job_failed", f"This run was read from the files of a job that stopped: {note['error']}")
    elif "status" in note and len(run.cases):
        run.status = note["status"]
        run.find("job_killed", "rocmtrack was killed while saving. This run was read from the tool's files again.")
    else:
        run.status = "killed"
        run.find("job_killed", "The job was killed, or its disk was full. The run holds what was recorded until then.")
    run.metrics.pop("findings/count", None)
    complete(run, {})
