"""How often `compare` raises an alarm on launches that were recorded on AMD GPUs: `python -m benchmarks.detection`."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import CORPUS
from rocmtrack.comparison.statistics import Rule, judge

_SPLITS = 20_000
_LAUNCHES = 5


def launches_by_gpu(corpus: Path) -> dict[str, np.ndarray]:
    """The median of each launch of the timing pass that has three dispatches, oldest first."""
    rows = pd.read_csv(corpus / "history/amd_vcopy_dispatches.csv").sort_values("started")
    rows = rows[(rows["pass"] == "timestamps") & (rows["dispatches_in_pass"] == 3)]
    return {
        gpu.split("_")[0]: own.groupby("workload", sort=False)["duration_ns"].median().to_numpy()
        for gpu, own in rows.groupby("gpu")
    }


def alarm_rate(launches: np.ndarray, slowdown: float) -> float:
    """Of random disjoint splits with one side scaled, the share called `slower`; if it is unchanged, or `faster`."""
    picks = np.random.default_rng(0).permuted(np.tile(np.log(launches), (_SPLITS, 1)), axis=1)
    base, new = picks[:, :_LAUNCHES], picks[:, _LAUNCHES : 2 * _LAUNCHES] + np.log(slowdown)
    sides = [
        pd.DataFrame({"samples": _LAUNCHES, "mean": side.mean(axis=1), "variance": side.var(axis=1, ddof=1)})
        for side in (base, new)
    ]
    ratios = pd.Series(np.exp(np.median(new, axis=1) - np.median(base, axis=1)))
    verdicts = judge(ratios, *sides, Rule(together=False))["verdict"]
    return float(verdicts.isin(["slower", "faster"] if slowdown == 1 else ["slower"]).mean())


if __name__ == "__main__":
    print("| GPU | false alarms | +10% found | +20% found |\n| --- | ---: | ---: | ---: |")
    for name, recorded in launches_by_gpu(CORPUS).items():
        print(f"| {name} |", *(f"{alarm_rate(recorded, slowdown):.1%} |" for slowdown in (1, 1.1, 1.2)))
