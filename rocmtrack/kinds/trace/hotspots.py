"""Where the cycles went: by instruction, loop, source line and class. Cycles are Latency + Idle."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from rocmtrack.kinds.trace import isa

_HOT_INSTRUCTIONS = 50
_SUMS = ["hits", "latency", "stall", "idle"]


def tables(instructions: pd.DataFrame, cases: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each has the costliest case first, and its costliest rows first."""
    executed = instructions[instructions["hits"] > 0]
    located = executed[executed["source"] != ""]
    parts = {
        "hot_instructions": executed[["case", "vaddr", "instruction", *_SUMS, "source"]],
        "loops": pd.DataFrame(list(_loops(executed, dict(zip(cases["case"], cases["waves"].fillna(0), strict=True))))),
        "source_lines": _summed(located, "line", located["source"].map(source_line)),
        "classes": _summed(executed, "class", detailed_classes(executed)),
    }
    ranked = {name: _ranked(table, cases) for name, table in parts.items() if len(table)}
    ranked["hot_instructions"] = ranked["hot_instructions"].groupby("case").head(_HOT_INSTRUCTIONS)
    return {name: table.reset_index(drop=True) for name, table in ranked.items()}


def source_line(chain: str) -> str:
    """Of the inlined frames, the innermost that is in the kernel's own file, and so not in a library's header."""
    frames = chain.split(" -> ")
    own_file = frames[-1].rpartition(":")[0]
    return next(frame for frame in frames if frame.rpartition(":")[0] == own_file)


def detailed_classes(instructions: pd.DataFrame) -> list[str]:
    """With waits split by their counter."""
    pairs = zip(instructions["class"].tolist(), instructions["instruction"].tolist(), strict=True)
    return [f"wait {isa.wait_counter(text)}" if kind == "wait" else kind for kind, text in pairs]


def _summed(rows: pd.DataFrame, name: str, keys: Any) -> pd.DataFrame:
    return rows.assign(**{name: keys}).groupby(["case", name], as_index=False, sort=False)[_SUMS].sum()


def _loops(executed: pd.DataFrame, waves: dict[str, int]) -> Iterator[dict[str, Any]]:
    """A branch backwards closes a loop if its target ran more than once for each wave."""
    for (case, _), own in executed.groupby(["case", "code_object"]):
        own = own.sort_values("vaddr")
        vaddrs, texts, hits = own["vaddr"].to_numpy(), own["instruction"].tolist(), own["hits"].to_numpy()
        running = np.vstack([np.zeros(len(_SUMS), np.int64), own[_SUMS].to_numpy().cumsum(axis=0)])
        ends = {}
        for last in np.flatnonzero(own["class"] == "branch").tolist():
            target = isa.branch_target(texts[last], int(vaddrs[last]))
            first = int(np.searchsorted(vaddrs, target)) if target is not None else last + 1
            if first <= last and vaddrs[first] == target and hits[first] > waves[case]:
                ends[first] = last
        for first, last in ends.items():
            sums = dict(zip(_SUMS, (running[last + 1] - running[first]).tolist(), strict=True))
            place = {"first_vaddr": vaddrs[first], "last_vaddr": vaddrs[last], "instructions": last - first + 1}
            yield {"case": case, **place, "passes": hits[first], **sums, "line": source_line(own["source"].iloc[last])}


def _ranked(table: pd.DataFrame, cases: pd.DataFrame) -> pd.DataFrame:
    rank = pd.Index(cases["case"]).get_indexer(table["case"])
    totals = (cases["latency"] + cases["idle"]).to_numpy("float64", na_value=np.nan)[rank]
    waves = cases["waves"].to_numpy("float64", na_value=np.nan)[rank]
    cycles = (table["latency"] + table["idle"]).to_numpy("float64")
    table = table.assign(share_pct=100 * cycles / np.where(totals > 0, totals, np.nan), cycles_per_wave=cycles / waves)
    if "passes" in table:
        table = table.assign(passes_per_wave=table["passes"] / waves, cycles_per_pass=cycles / table["passes"])
    else:
        table = table.assign(cycles_per_hit=cycles / table["hits"])
    return table.iloc[np.lexsort((-cycles, rank))]
