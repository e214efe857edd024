"""Comparing profiles: like launch sizes with like, and what the counters say about a change."""

import math
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import pandas as pd

from rocmtrack.kinds.counters import hardware
from rocmtrack.kinds.counters.bounds import OVERHEAD_FACTOR
from rocmtrack.kinds.counters.kernels import samples
from rocmtrack.model import Run
from rocmtrack.views import Explanation, Section

_SIZE = ["case", "grid"]
_EXPLAINED = 2000
_NOTABLE_RATIO = 1.1
_NOTABLE_POINTS = 5
# Counts for each dispatch, with the least that is worth a word.
_AMOUNTS = {
    "hbm_read_bytes": ("bytes read from memory", 65536),
    "hbm_write_bytes": ("bytes written to memory", 65536),
    "valu_instructions": ("vector instructions", 1000),
    "mfma_instructions": ("matrix instructions", 1000),
    "vmem_instructions": ("memory instructions", 1000),
}
_SHARES = {"l2_hit_pct": "L2 hit rate", "l1_hit_pct": "L1 hit rate", "occupancy_waves_of_peak_pct": "occupancy"}


def align(runs: Sequence[Run]) -> Sequence[Run]:
    """Restate each kernel's time over the grids that all runs launched it with, in the first run's mix of them.

    A kernel whose runs share no grid keeps its plain mean, as a retuned launch has to compare.
    """
    if not any(run.cases["choice"].str.contains(r"grid \d+[/.]").any() for run in runs):  # no kernel has a mix
        return runs
    tables = {number: run.tables["sizes"] for number, run in enumerate(runs) if "sizes" in run.tables}
    if len(tables) < 2:
        return runs
    calls = [table.groupby(_SIZE)["calls"].sum().astype(float) for table in tables.values()]
    weights = calls[0][reduce(pd.Index.intersection, (each.index for each in calls))].rename("weight").reset_index()
    grids = pd.concat([each.index.to_frame(index=False) for each in calls]).drop_duplicates()["case"].value_counts()
    weights = weights[weights["case"].isin(grids.index[grids > 1])]
    if weights.empty:
        return runs
    return [_restated(run, tables[number], weights) if number in tables else run for number, run in enumerate(runs)]


def _restated(run: Run, sizes: pd.DataFrame, weights: pd.DataFrame) -> Run:
    alike = samples(sizes.merge(weights, on=_SIZE), "weight")
    cost = run.cases["case"].map(alike.groupby("case")["cost"].median())
    cases = run.cases.assign(cost=cost.fillna(run.cases["cost"]), time_us=cost.fillna(run.cases["time_us"]))
    listed = run.tables.get("samples", alike[:0])
    listed = pd.concat([listed[~listed["case"].isin(alike["case"])], alike], ignore_index=True)
    return replace(run, cases=cases, tables=ChainMap({"samples": listed}, run.tables))


def explain(base: Run, new: Run, pairs: pd.DataFrame) -> Explanation:
    explanation = Explanation()
    by_size = _by_size(base, new)
    mixes = _mixes(by_size)
    clocks = {side: hardware.figures(run.params)["sclk_mhz"] for side, run in (("base", base), ("new", new))}
    methods = [run.params.get("profile.times_from") for run in (base, new)]
    facts = [*_AMOUNTS, *_SHARES, "gpu_cycles", "time_us", "scratch_bytes", "lds_conflicts_per_access", "bound"]
    telling = pairs.head(_EXPLAINED).reindex(columns=["case", *(f"{side}_{name}" for side in clocks for name in facts)])
    for pair in telling.astype(object).where(telling.notna(), math.nan).to_dict("records"):
        # Means over different mixes of sizes say nothing about the kernel.
        phrases = [mixes[pair["case"]]] if pair["case"] in mixes else list(_evidence(pair, clocks))
        if all(methods) and methods[0] != methods[1]:
            phrases.append(f"timed by {methods[0]} -> {methods[1]}")
        explanation.evidence[pair["case"]] = phrases
    if len(changed := by_size[by_size["case"].isin(mixes.keys() & set(pairs["case"]))]):
        explanation.sections.append(Section("Kernels whose launch sizes changed", changed.reset_index(drop=True)))
    return explanation


def _by_size(base: Run, new: Run) -> pd.DataFrame:
    if not ("sizes" in base.tables and "sizes" in new.tables):
        return pd.DataFrame(columns=[*_SIZE, "base_calls", "new_calls"])
    sides = [
        run.tables["sizes"].groupby(_SIZE)[["calls", "time_us"]].median().astype(float).add_prefix(f"{side}_")
        for side, run in (("base", base), ("new", new))
    ]
    table = sides[0].join(sides[1], how="outer").reset_index()
    return table.assign(ratio=table["new_time_us"] / table["base_time_us"])


def _mixes(by_size: pd.DataFrame) -> dict[str, str]:
    """A phrase for each kernel whose mix of grids changed."""
    calls, kernel = by_size[["base_calls", "new_calls"]].astype(float).fillna(0), by_size["case"]
    shares = calls / calls.groupby(kernel).transform("sum")
    moved = (shares["base_calls"] - shares["new_calls"]).abs().groupby(kernel).sum() > 0.02
    shared = (calls > 0).all(axis="columns").groupby(kernel).agg(["sum", "size"])[moved]
    return {
        case: f"the mix of launch sizes changed: compared on the {common} of {grids} grids in both runs"
        if common
        else "no launch size in common, so the work may differ"
        for case, common, grids in shared.itertuples()
    }


def _evidence(pair: Mapping[Any, Any], clocks: Mapping[str, float]) -> Iterator[str]:
    def both(name: str) -> tuple[Any, Any]:
        return pair[f"base_{name}"], pair[f"new_{name}"]

    before, after = both("scratch_bytes")
    if after > 0 and before == 0:
        yield f"now uses {after:,.0f} bytes of scratch for each work-item"
    for name, (words, least) in _AMOUNTS.items():
        low, high = sorted(both(name))
        if high > least and high > low * _NOTABLE_RATIO:
            yield "{} {:.3g} -> {:.3g}".format(words, *both(name))
    inflated = any(pair[f"{s}_gpu_cycles"] > OVERHEAD_FACTOR * pair[f"{s}_time_us"] * mhz for s, mhz in clocks.items())
    for name, words in _SHARES.items():
        before, after = both(name)
        if abs(after - before) >= _NOTABLE_POINTS and not (inflated and words == "occupancy"):
            yield f"{words} {before:.0f}% -> {after:.0f}%"
    before, after = both("lds_conflicts_per_access")
    if abs(after - before) >= 0.1:
        yield f"LDS conflicts for each access {before:.2g} -> {after:.2g}"
    before, after = both("bound")
    if before != after and all(isinstance(bound, str) and bound != "unknown" for bound in (before, after)):
        yield f"bound by {before} -> {after}"
