"""A workload's baseline on a GPU: the runs that a new one is compared with when no base is named."""

from rocmtrack.comparison.sides import common_kind, gpu_of, gpus_differ
from rocmtrack.digests import digest
from rocmtrack.errors import RocmtrackError
from rocmtrack.jobs import browsing
from rocmtrack.jobs.selecting import Sources, loaded, runs_of, workload_of
from rocmtrack.model import Run
from rocmtrack.tracking import loading
from rocmtrack.tracking.settings import tracking_uri
from rocmtrack.tracking.store import store_at

BASELINE_TAG = "rocmtrack.baseline"


def pin(*sources: Sources) -> list[Run]:
    """Make each run the baseline of its workload on its GPU, in place of the last. Several of one are repeats."""
    runs = runs_of(sources)
    for run in runs:
        common_kind([run])  # refuses a logged comparison
    keys = {_stored_id(run): _key(run) for run in runs}
    replaced = {old.run_id for run in runs for old in _pinned_for(run)} - keys.keys()
    with store_at(tracking_uri()).session() as client:
        for run_id, key in keys.items():
            client.set_tag(run_id, BASELINE_TAG, key)
        for run_id in replaced:
            client.delete_tag(run_id, BASELINE_TAG)
    return runs


def unpin(*sources: Sources) -> list[Run]:
    runs, current = runs_of(sources), {run.run_id for run in pinned()}
    if stray := next((run for run in runs if run.run_id not in current), None):
        raise RocmtrackError(f"{stray.name} is no baseline. `rocmtrack baseline` lists them.")
    with store_at(tracking_uri()).session() as client:
        for run in runs:
            client.delete_tag(run.run_id, BASELINE_TAG)
    return runs


def pinned(key: str = "%") -> list[loading.Listed]:
    """Newest first."""
    return browsing.listed(filter=f"tags.`{BASELINE_TAG}` LIKE '{key}'")


def baseline_of(run: Run) -> list[Run]:
    """What is pinned for this run's workload and GPU, if anything."""
    return list(map(loaded, _pinned_for(run)))


def subject(run: Run | loading.Listed) -> str:
    return f"{run.kind} `{workload_of(run)}` on {gpu_of(run.params) or 'an unknown GPU'}"


def _key(run: Run) -> str:
    return digest(f"{run.kind} {run.params.get('gpu.arch')} {workload_of(run)}", 8)


def _pinned_for(run: Run) -> list[loading.Listed]:
    """A run that lacks the count of CUs takes its arch's baseline, unless that arch has one for several counts."""
    fitting = [found for found in pinned(_key(run)) if not gpus_differ(found.params, run.params)]
    ambiguous = gpus_differ(*(found.params for found in fitting))
    return [found for found in fitting if not ambiguous or "gpu.cus" not in found.params]


def _stored_id(run: Run) -> str:
    if not run.url or not run.run_id:
        step = "Publish it with `rocmtrack sync`" if run.run_id else "Record it with `rocmtrack import`"
        raise RocmtrackError(f"{run.name} is not in the MLflow store, where a baseline is kept. {step} first.")
    return run.run_id
