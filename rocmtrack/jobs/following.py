"""Following a workload or a case over time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

import pandas as pd

from rocmtrack.comparison import differences, gate, wording
from rocmtrack.comparison.history import History, NamedStep, Track
from rocmtrack.comparison.sides import COMPARISON_KIND, gpu_of, gpus_differ
from rocmtrack.comparison.steps import Step, find_steps
from rocmtrack.errors import RocmtrackError, StoreError
from rocmtrack.jobs import browsing
from rocmtrack.jobs.comparing import compare_runs
from rocmtrack.jobs.selecting import loaded, workload_of
from rocmtrack.kinds import kind_named
from rocmtrack.model import UNKNOWN, Finding, Run
from rocmtrack.phrases import counted, some
from rocmtrack.progress import progress
from rocmtrack.tracking.loading import Listed

_TOTAL = "time/total_us"

Point = tuple[Listed, str | None, float, str]  # the run, the case, its cost and that cost's unit


def history(
    workload: str | Run | None = None,
    *,
    case: str | None = None,
    kind: str | None = None,
    experiment: str | None = None,
    filter: str = "",
    by: Literal["host", "gpu"] = "host",
    least_step: str | float = "5%",
) -> History:
    """The total time of each workload on each machine, run by run, with its steps and what changed at each.

    `workload` is part of one's name, or a run of it. With `case`, part of a case's name, that case is followed.
    `by="gpu"` joins the hosts that have the same GPU.
    """
    if by not in ("host", "gpu"):
        raise RocmtrackError(f"--by takes host or gpu, not {by!r}.")
    least = gate.percent(least_step) / 100
    runs = [run for run in browsing.listed(kind, experiment, filter)[::-1] if run.kind != COMPARISON_KIND]
    runs = runs if workload is None else _of_workload(runs, workload)
    # A run that ended early has a smaller total, which is no gain. Its finished cases are sound.
    whole = runs if case else [run for run in runs if run.status == "ok"]
    points = _case_points(whole, case) if case else list(_total_points(whole))
    machines = _machines(runs, by)
    grouped: defaultdict[tuple[str, str, str, str | None, str], list[tuple[Listed, float]]] = defaultdict(list)
    for run, name, cost, unit in points:
        grouped[run.kind, workload_of(run) + _part(run) * (not case), machines[run.run_id], name, unit].append(
            (run, cost)
        )
    tracks = [Track(*key, *_points_and_steps(found, key[3], least)) for key, found in grouped.items()]
    tracks.sort(key=lambda track: track.points["started"].iloc[-1], reverse=True)
    untimed = 0 if case else len(whole) - len(points)
    return History(tracks, list(_findings(tracks, len(runs) - len(whole), untimed)))


def _of_workload(runs: Sequence[Listed], wanted: str | Run) -> list[Listed]:
    """A workload's whole name, else a run's, else part of a workload's."""
    if exact := [run for run in runs if workload_of(run) == wanted]:
        return exact
    try:
        example = browsing.load(wanted) if isinstance(wanted, Run) or not browsing.is_path(wanted) else None
    except StoreError:
        raise
    except RocmtrackError:
        example = None
    if example:
        found = [run for run in runs if (run.kind, workload_of(run)) == (example.kind, workload_of(example))]
    else:
        found = [run for run in runs if str(wanted) in workload_of(run)]
    if not found:
        raise RocmtrackError(f"No run is of the workload {wanted}. `rocmtrack history` lists the workloads.")
    return found


def _part(run: Listed) -> str:
    """A filtered run has a smaller total, which is no gain."""
    return "".join(f" [{run.params[name]}]" for name in kind_named(run.kind).filter_params if name in run.params)


def _machines(runs: Sequence[Listed], by: str) -> dict[str, str]:
    """By run id. A run that lacks the count of CUs joins the others of its host and arch, if those agree."""
    alike: defaultdict[tuple[str | None, str | None], list[Listed]] = defaultdict(list)
    for run in runs:
        alike[run.params.get("host.name") if by == "host" else None, run.params.get("gpu.arch")].append(run)
    machines = {}
    for (host, _), group in alike.items():
        params = [run.params for run in group]
        shared = None if gpus_differ(*params) else max(map(gpu_of, params), key=len)
        for run in group:
            gpu = shared or gpu_of(run.params) or "an unknown GPU"
            machines[run.run_id] = f"{host} ({gpu})" if host else gpu
    return machines


def _with_cases(runs: Sequence[Listed]) -> Iterator[tuple[Listed, pd.DataFrame]]:
    with progress("Reading runs", len(runs)) as advance:
        for run in runs:
            yield run, loaded(run).cases
            advance(1)


def _total_points(runs: Sequence[Listed]) -> Iterator[Point]:
    """Only runs without a total time, such as traces and find-dbs, have their cases read."""
    totals = {run.run_id: (run.metrics.get(_TOTAL, 0), "us") for run in runs}
    for run, cases in _with_cases([run for run in runs if _TOTAL not in run.metrics]):
        if len(units := cases["cost_unit"][cases["cost"].notna()].unique()) == 1:
            totals[run.run_id] = (cases["cost"] * cases["calls"].astype("float64").fillna(1)).sum(), units[0]
    return ((run, None, *totals[run.run_id]) for run in runs if totals[run.run_id][0] > 0)


def _case_points(runs: Sequence[Listed], wanted: str) -> list[Point]:
    """The case is the one with that name, or else the only one that has it in its name or label."""
    labels: dict[tuple[str, str], str] = {}
    points: list[Point] = []
    for run, cases in _with_cases(runs):
        kind = kind_named(run.kind)
        for name, cost, unit in zip(*(cases[column].tolist() for column in ("case", "cost", "cost_unit")), strict=True):
            label = labels.get((run.kind, name)) or labels.setdefault((run.kind, name), kind.label(name))
            if (wanted in name or wanted in label) and cost > 0 and not name.startswith(UNKNOWN):
                points.append((run, name, cost, unit))
    points = [point for point in points if wanted in (point[1], labels[point[0].kind, str(point[1])])] or points
    names = sorted({labels[run.kind, str(name)] for run, name, _, _ in points})
    if not names:
        raise RocmtrackError(f"No run has a time for a case named like {wanted}. `rocmtrack show RUN` lists cases.")
    if len(names) > 1:
        raise RocmtrackError(f"{wanted} is in {counted(len(names), 'case')}: {some(names, 5)}. Give more of one.")
    return points


def _points_and_steps(
    found: Sequence[tuple[Listed, float]], case: str | None, least: float
) -> tuple[pd.DataFrame, list[NamedStep]]:
    rows = [(run.run_id, run.name, pd.Timestamp.fromtimestamp(run.started), cost) for run, cost in found]
    points = pd.DataFrame(rows, columns=["run_id", "name", "started", "cost"])
    steps = find_steps(points["cost"].to_numpy("float64"), least)
    return points, [_named(step, found[step.position - 1][0], found[step.position][0], case) for step in steps]


def _named(step: Step, before: Listed, after: Listed, case: str | None) -> NamedStep:
    comparison = compare_runs([loaded(before)], [loaded(after)])
    evidence = differences.suspects(before.params, after.params) + differences.load_suspects(comparison.load)
    hosts = before.params.get("host.name"), after.params.get("host.name")
    evidence += [f"host.name {hosts[0]} -> {hosts[1]}"] * (all(hosts) and hosts[0] != hosts[1])
    cases = comparison.cases.dropna(subset="evidence")
    if case:
        evidence += cases["evidence"][cases["case"] == case].tolist()
    else:
        sign = 1 if step.after > step.before else -1
        moved = cases[sign * cases["lost"] > 0].iloc[::sign].head(1)
        evidence += [f"{row.evidence} in {wording.case_name(comparison, row.case)}" for row in moved.itertuples()]
        evidence += filter(None, [wording.came_and_went(comparison)])
    when, levels = pd.Timestamp.fromtimestamp(after.started), (float(step.before), float(step.after))
    ratio = levels[1] / levels[0]
    return NamedStep(step.position, after.run_id, after.name, when, *levels, ratio, comparison.changes, evidence)


def _findings(tracks: Sequence[Track], unfinished: int, untimed: int) -> Iterator[Finding]:
    if unfinished:
        yield Finding("runs_not_ok", f"Left out {counted(unfinished, 'run')} that failed or ended early.")
    if untimed:
        yield Finding("runs_without_time", f"Left out {counted(untimed, 'run')} without a time.")
    if any(track.kind == "capture" for track in tracks):
        yield Finding(
            "cached_times",
            "A capture's times mostly come from MIOpen's find-db, and stay put while a kernel gets slower. "
            "To follow speed, record `rocmtrack validate RUN` each time.",
        )
    if tracks and max(len(track.points) for track in tracks) < 6:
        hosts = " If the host's name changes from run to run, add --by gpu." * (len({t.machine for t in tracks}) > 2)
        yield Finding("short_history", f"A step takes three runs before it and three after, on one machine.{hosts}")
