"""A workload or a case over time: plain values, from which every report is made."""

from dataclasses import dataclass, field

import pandas as pd

from rocmtrack.comparison.differences import Changes
from rocmtrack.comparison.wording import speed
from rocmtrack.model import Finding
from rocmtrack.phrases import counted


@dataclass
class NamedStep:
    """`index` counts the track's runs from 0, to the first on the new level. `changes` are against the run before."""

    index: int
    run_id: str
    name: str
    started: pd.Timestamp
    before: float
    after: float
    ratio: float
    changes: Changes
    evidence: list[str]


@dataclass(eq=False)
class Track:
    """One workload, or one `case` of it, on one machine. `points` has a row for each run, oldest first."""

    kind: str
    workload: str
    machine: str
    case: str | None
    unit: str
    points: pd.DataFrame
    steps: list[NamedStep]

    @property
    def level(self) -> float:
        """The median cost since the last step."""
        return float(self.points["cost"].iloc[self.steps[-1].index if self.steps else 0 :].median())

    @property
    def identity(self) -> dict[str, str | None]:
        return {"kind": self.kind, "workload": self.workload, "machine": self.machine, "case": self.case}


@dataclass(eq=False, repr=False)
class History:
    """`tracks` are ordered by their latest run. `points` and `steps` hold those of all tracks."""

    tracks: list[Track]
    findings: list[Finding] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<history: {self.summary}>"

    @property
    def points(self) -> pd.DataFrame:
        tables = [track.points.assign(**track.identity, unit=track.unit) for track in self.tracks]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

    @property
    def steps(self) -> pd.DataFrame:
        rows = [{**vars(step), **track.identity} for track in self.tracks for step in track.steps]
        return pd.DataFrame(rows, columns=[*NamedStep.__annotations__, "kind", "workload", "machine", "case"])

    @property
    def summary(self) -> str:
        if not self.tracks:
            return "There is no run with a time to follow."
        runs = counted(len({run_id for track in self.tracks for run_id in track.points["run_id"]}), "run")
        scope = f"{runs} on {counted(len({track.machine for track in self.tracks}), 'machine')}"
        steps = [(step, track) for track in self.tracks for step in track.steps]
        if not steps:
            return f"No step in {scope}."
        step, track = max(steps, key=lambda found: found[0].started)
        what = (
            f"`{track.workload}` became {speed(step.ratio)}"
            if not track.case
            else f"the case became {speed(step.ratio)}"
        )
        where = f"on {track.machine} with the run {step.name} ({step.run_id[:8]}, {step.started:%F})"
        why = ", ".join(step.evidence[:3]) or "nothing that was recorded"
        return f"{counted(len(steps), 'step')} in {scope}; at the latest, {what} {where}; what changed: {why}."
