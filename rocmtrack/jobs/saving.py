"""A finished run's way into the outbox and on to MLflow."""

import getpass
import time
from collections.abc import Mapping
from typing import Any

from rocmtrack.errors import StoreError
from rocmtrack.kinds import kind_named
from rocmtrack.model import Finding, Run
from rocmtrack.privacy import Secrets
from rocmtrack.progress import say
from rocmtrack.report import summary
from rocmtrack.report.json_lines import records
from rocmtrack.report.run_files import run_files
from rocmtrack.tracking import artifacts, outbox
from rocmtrack.tracking.publishing import publish
from rocmtrack.tracking.settings import Destination
from rocmtrack.tracking.store import store_at

# The params that a child run repeats, so that the UI can set one problem's time against them.
_MACHINE_PARAMS = ("gpu.", "rocm.", "hip.", "host.", "miopen.", "torch.", "amdgpu.", "env.")


def save(run: Run, destination: Destination, secrets: Secrets, children: int | None = None) -> outbox.Entry:
    """Complete the run with its summary, plots and child runs, and put it in the outbox."""
    kind = kind_named(run.kind)
    run.ended, run.run_id, run.experiment = run.ended or time.time(), run.uid, destination.experiment
    _leave_huge_files(run)
    run.tags = {"mlflow.user": _user(), "mlflow.source.name": f"rocmtrack {run.kind}", **run.tags}
    run.tags.setdefault("mlflow.note.content", summary.headline(run, kind))
    run.name = secrets.mask(run.name)
    run.params, run.tags = secrets.mask_values(run.params), secrets.mask_values(run.tags)
    run.findings = [Finding(finding.code, secrets.mask(finding.message)) for finding in run.findings]
    run.files.update(run_files(run, kind))
    cases = records(run.cases.head(kind.child_cases(run) if children is None else children))
    return outbox.save(run, [_child(run, case, secrets) for case in cases], destination, secrets)


def deliver(run: Run, entry: outbox.Entry, uri: str) -> None:
    """Publish it. A store that fails loses nothing and changes no exit status."""
    try:
        with entry.lock():
            if not entry.folder.exists():
                return  # a `sync` was quicker
            published = publish(entry, store_at(uri), kind_named(run.kind).view_columns)
            entry.remove()
    except StoreError as error:
        say(f"{error}\nThe run is safe in {entry.folder}. Publish it later with `rocmtrack sync`.")
    else:
        vars(run).update(vars(published))


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def _leave_huge_files(run: Run) -> None:
    for name, file in list(run.files.items()):
        if (source := artifacts.source_of(file)) and source.stat().st_size > artifacts.MAX_UPLOAD_BYTES:
            kept = artifacts.keep_on_disk(source, str(run.uid))
            run.log_params({f"file.{name}.{fact}": value for fact, value in kept.items()})
            run.find(
                "file_not_uploaded",
                f"{name} is over {artifacts.MAX_UPLOAD_BYTES >> 20} MiB and stays at {kept['path']}.",
            )
            del run.files[name]


def _child(run: Run, case: Mapping[str, Any], secrets: Secrets) -> outbox.Child:
    kind = kind_named(run.kind)
    values = Run(run.kind, run.cases)
    values.log_params({name: value for name, value in run.params.items() if name.startswith(_MACHINE_PARAMS)})
    values.log_params({"case.name": case["case"], "case.choice": case["choice"], "case.basis": case["basis"]})
    values.log_params(kind.case_params(case))
    time_key = "time/estimate_us" if case["basis"] == "estimated" else "time/call_us"
    values.log_metrics({time_key: case["time_us"], "time/total_us": case["total_us"], "calls/count": case["calls"]})
    values.log_metrics({"rate/gflops": case["gflops"], **kind.case_metrics(case)})
    status = "failed" if case["status"] == "failed" else "ok"
    names = secrets.mask(case["case"]), secrets.mask(kind.label(case["case"]))
    files = run.case_files.get(case["case"], {})
    return outbox.Child(*names, status, secrets.mask_values(values.params), values.metrics, files)
