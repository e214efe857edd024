"""A finished run's way into the outbox and on to MLflow."""

import contextlib
import getpass
import io
import os
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from rocmtrack.errors import RocmtrackError, StoreError
from rocmtrack.kinds import kind_named
from rocmtrack.kinds.base import Kind
from rocmtrack.model import File, Finding, Run, case_table
from rocmtrack.privacy import Secrets, mask
from rocmtrack.progress import say
from rocmtrack.report import summary
from rocmtrack.report.json_lines import records
from rocmtrack.report.run_files import run_files
from rocmtrack.tracking import artifacts, disk, loading, outbox
from rocmtrack.tracking.bundle import Fetch, child_uid, lazy_files
from rocmtrack.tracking.publishing import publish
from rocmtrack.tracking.settings import Destination, tracking_uri
from rocmtrack.tracking.store import UID_TAG, store_at

_SILENCE_SECONDS = 60  # a command that records many runs waits for a silent server once
# The params that a child run repeats, so that the UI can set one problem's time against them.
_MACHINE_PARAMS = ("gpu.", "rocm.", "hip.", "host.", "miopen.", "torch.", "amdgpu.", "env.", "sweep.")


def save(run: Run, destination: Destination, secrets: Secrets, children: int | None = None) -> outbox.Entry:
    """Complete the run with its summary, plots and child runs, and put it in the outbox."""
    kind = kind_named(run.kind)
    run.ended, run.run_id, run.experiment = run.ended or time.time(), run.uid, destination.experiment
    with outbox.writing(str(run.uid)) as entry:
        _leave_out_files(run)
        run.tags = {"mlflow.user": _user(), "mlflow.source.name": f"rocmtrack {run.kind}", **run.tags}
        run.tags.setdefault("mlflow.note.content", summary.headline(run, kind))
        mask_run(run, secrets)
        outbox.put(entry, run, child_runs(run, children, secrets), destination, secrets)
        drawn = run_files(run, kind)
        entry.seal(drawn, secrets)
    run.files.update(drawn)
    return entry


def save_again(run: Run, manifest: Mapping[str, Any], destination: Destination, secrets: Secrets) -> outbox.Entry:
    """A loaded run as a sealed entry in a scratch folder. Plots that it lacks are drawn."""
    entry = outbox.Entry(disk.scratch() / str(run.uid))
    mask_run(run, secrets)
    drawn = {name: run.files.pop(name) for name in manifest["drawn"] if name in run.files}
    entry.write(run, child_runs(run, len(manifest["children"]), secrets), destination, secrets)
    try:
        drawn = drawn or {**run_files(entry.load(), kind_named(run.kind))}
    except Exception as error:  # this may be what stopped the job, and the data matters more
        say(f"Run {run.name} goes without its plots, as drawing them failed: {error!r}")
    entry.seal(drawn, Secrets())
    return entry


def mask_run(run: Run, secrets: Secrets) -> None:
    run.name = secrets.mask(run.name)
    run.params, run.tags = secrets.mask_values(run.params), secrets.mask_values(run.tags)
    run.metrics = {secrets.mask(name): value for name, value in run.metrics.items()}
    run.findings = [Finding(finding.code, secrets.mask(finding.message)) for finding in run.findings]


def hand_over(run: Run, entry: outbox.Entry, uri: str | None, job_folder: Path) -> None:
    """Publish a saved run, if it has a store. Its files in the job's folder give way to the stored ones."""
    with entry.lock():
        if not entry.folder.exists():  # a `sync` was quicker
            vars(run).update(vars(_published_meanwhile(run, uri)))
            return
        manifest = entry.manifest()
        stored = _deliver(run, entry, uri) if uri else None
    fetch: Fetch = partial(loading.fetch, store_at(str(uri)), stored) if stored else entry.artifacts.joinpath
    fetch_child = loading.child_fetcher(store_at(str(uri)), stored) if stored else entry.child_file

    def lasting(files: Mapping[str, File], stored_names: Mapping[str, str], fetch: Fetch) -> Any:
        gone = [
            name for name, file in files.items() if (artifacts.source_of(file) or Path()).is_relative_to(job_folder)
        ]
        lazy = lazy_files({name: stored_names[name] for name in gone if name in stored_names}, fetch)
        lazy.update({name: file for name, file in files.items() if name not in gone})
        return lazy

    run.files = lasting(run.files, manifest["files"], fetch)
    for number, (case, names) in enumerate(zip(run.cases["case"], manifest["children"], strict=False)):
        if names:
            uid = child_uid(manifest, number)
            run.case_files[case] = lasting(run.case_files[case], names, partial(fetch_child, uid))


def _published_meanwhile(run: Run, uri: str | None) -> Run:
    store = store_at(uri or tracking_uri())
    with contextlib.suppress(RocmtrackError):
        return loading.load(store, loading.named(store, str(run.uid))[0]) if uri else run
    return run


def _deliver(run: Run, entry: outbox.Entry, uri: str) -> Any:
    """Gives MLflow's run. A store that fails loses nothing and changes no exit status."""
    store = store_at(uri)
    try:
        if time.monotonic() - store.silent_at < _SILENCE_SECONDS:
            raise StoreError(f"The MLflow store {mask(uri)} did not answer a moment ago.")
        published = publish(entry, store, kind_named(run.kind).view_columns)
    except StoreError as error:
        say(f"{error}\nThe run is safe in {entry.folder}. Publish it later with `rocmtrack sync`.")
        return None
    entry.remove()
    run.run_id, run.name, run.experiment, run.url = (
        published.run_id,
        published.name,
        published.experiment,
        published.url,
    )
    return published.stored


def rehearse(kind_name: str, uri: str | None) -> None:
    """Go through the steps whose first time is slow, and leave no run behind."""
    from rich.console import Console
    from rich.table import Table

    run = Run(kind_name, case_table([{"case": "a", "calls": 1, "time_us": 1.0, "basis": "measured"}]))
    run_files(run, Kind())
    kind_named(kind_name)
    with contextlib.suppress(Exception):  # a kind may expect its own columns
        child_runs(run, 1, Secrets())
    Console(file=io.StringIO()).print(Table("a"))
    if uri:
        store = store_at(uri)
        with store.session() as client:
            if store.database:  # SQLAlchemy compiles each query once
                client.get_experiment_by_name("")
                store.tagged(UID_TAG, "")
                store.run("0")


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def _leave_out_files(run: Run) -> None:
    """One file that is gone or huge must not cost the run."""
    for files in (run.files, *run.case_files.values()):
        for name, file in list(files.items()):
            if not (source := artifacts.source_of(file)):
                continue
            if not (source.is_file() and os.access(source, os.R_OK)):
                run.find("file_missing", f"{name} is not stored, as {source} is no longer a file that can be read.")
                del files[name]
            elif source.stat().st_size > artifacts.MAX_UPLOAD_BYTES:
                kept = artifacts.keep_on_disk(source)
                run.log_params({f"file.{name}.{fact}": value for fact, value in kept.items()})
                limit = artifacts.MAX_UPLOAD_BYTES >> 20
                run.find("file_not_uploaded", f"{name} is over {limit} MiB and stays at {kept['path']}.")
                del files[name]


def child_runs(run: Run, count: int | None, secrets: Secrets) -> list[outbox.Child]:
    machine = {name: value for name, value in run.params.items() if name.startswith(_MACHINE_PARAMS)}
    cases = records(run.cases.head(kind_named(run.kind).child_cases(run) if count is None else count))
    return [_child(run, case, machine, secrets) for case in cases]


def _child(run: Run, case: Mapping[str, Any], machine: dict[str, str], secrets: Secrets) -> outbox.Child:
    kind = kind_named(run.kind)
    values = Run(run.kind, run.cases)
    values.log_params({"case.name": case["case"], "case.choice": case["choice"], "case.basis": case["basis"]})
    values.log_params(kind.case_params(case))
    time_key = "time/estimate_us" if case["basis"] == "estimated" else "time/call_us"
    values.log_metrics({time_key: case["time_us"], "time/total_us": case["total_us"], "calls/count": case["calls"]})
    values.log_metrics({"rate/gflops": case["gflops"], **kind.case_metrics(case)})
    status = "failed" if case["status"] == "failed" else "ok"
    names = secrets.mask(case["case"]), secrets.mask(kind.label(case["case"]))
    files = run.case_files.get(case["case"], {})
    return outbox.Child(*names, status, machine | secrets.mask_values(values.params), values.metrics, files)
