"""Setting two sides' cases against each other."""

import numpy as np
import pandas as pd

from rocmtrack.comparison import causes
from rocmtrack.comparison.differences import peak_ratios
from rocmtrack.comparison.result import Comparison, rate_unit
from rocmtrack.comparison.sides import Side
from rocmtrack.comparison.statistics import Rule, judge
from rocmtrack.kinds.base import Kind
from rocmtrack.model import UNKNOWN

_COLUMNS = (
    *(
        "case",
        "ratio",
        "verdict",
        "base_choice",
        "new_choice",
        "choice_changed",
        "mean_ratio",
        "low",
        "high",
        "p_value",
    ),
    *("base_cost", "new_cost", "cost_unit", "calls", "lost", "base_samples", "new_samples", "repeats_needed"),
    *("base_basis", "new_basis", "base_status", "new_status", "peak_ratio", "evidence"),
)


def compare_sides(base: Side, new: Side, kind: Kind, rule: Rule) -> Comparison:
    pairs, vanished, appeared = _match(_with_launches(base), _with_launches(new))
    pairs["ratio"] = _ratios(pairs)
    pairs["choice_changed"] = pairs["base_choice"].ne(pairs["new_choice"]) & _both(pairs, "choice")
    pairs["cost_unit"] = pairs["new_cost_unit"]
    pairs["calls"] = pairs["new_calls"].fillna(pairs["base_calls"])
    one_call, unit = _one_call(pairs)
    before = pairs["calls"].astype("float64").fillna(1) * one_call.where(pairs["ratio"].notna())
    pairs["lost"] = before * (pairs["ratio"] - 1)
    total_ratio = float(1 + pairs["lost"].sum() / before.sum()) if before.sum() else None
    lost = _split(pairs, one_call, base.run.kind == new.run.kind)
    if unit == "us":
        lost |= {"appeared": float(appeared["total_us"].sum()), "vanished": 0 - float(vanished["total_us"].sum())}

    pairs = pairs.sort_values(["lost", "ratio", "choice_changed"], ascending=False, kind="stable", ignore_index=True)
    pairs = pairs.join(judge(pairs["ratio"], _launches(pairs, "base"), _launches(pairs, "new"), rule))
    explanation = kind.explain(base.run, new.run, pairs.copy())
    if explanation.verdicts:
        pairs["verdict"] = pairs["case"].map(explanation.verdicts).astype("str").fillna(pairs["verdict"])
        pairs["repeats_needed"] = pairs["repeats_needed"].where(pairs["verdict"] == "inconclusive")
    pairs["evidence"] = causes.evidence(pairs, kind, explanation, base.run.kind == new.run.kind)
    dtypes = pairs.get("new_dtype", pd.Series("valu", pairs.index))
    # Peaks bear on a time, and not on cycles or on a share of the peak.
    pairs["peak_ratio"] = peak_ratios(base.run.params, new.run.params, dtypes) if unit == "us" else np.nan
    cases = pairs[list(_COLUMNS)]
    return Comparison(base, new, kind, rule, cases, vanished, appeared, total_ratio, lost, unit, explanation.sections)


def _with_launches(side: Side) -> pd.DataFrame:
    own = side.launches.rename(columns={"mean": "log_mean", "variance": "log_variance"})
    cases = side.run.cases.drop(columns=list(own), errors="ignore").join(own, on="case")
    return cases.assign(samples=cases["samples"].fillna(0).astype("int64"))


def _match(base: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The matched rows side by side, those only in `base`, and those only in `new`."""
    named = [
        pd.DataFrame({"case": cases["case"], row: np.arange(len(cases))})[~cases["case"].str.startswith(UNKNOWN)]
        for cases, row in ((base, "base"), (new, "new"))
    ]
    rows = named[0].merge(named[1], on="case")
    halves, others = [], []
    for name, cases in (("base", base), ("new", new)):
        halves.append(cases.drop(columns="case").take(rows[name]).reset_index(drop=True).add_prefix(f"{name}_"))
        others.append(cases.take(np.delete(np.arange(len(cases)), rows[name])).reset_index(drop=True))
    return pd.concat([rows[["case"]], *halves], axis="columns"), others[0], others[1]


def _both(pairs: pd.DataFrame, column: str) -> pd.Series:
    return pairs[f"base_{column}"].notna() & pairs[f"new_{column}"].notna()


def _ratios(pairs: pd.DataFrame) -> pd.Series:
    ratio = pairs["new_cost"] / pairs["base_cost"]
    timed = (pairs["base_basis"] != "estimated") & (pairs["new_basis"] != "estimated") & (pairs["base_cost"] > 0)
    alike = pairs["base_cost_unit"] == pairs["new_cost_unit"]
    return ratio.where(timed & alike & ratio.between(0, np.inf, inclusive="neither"))


def _one_call(pairs: pd.DataFrame) -> tuple[pd.Series, str]:
    """What one call cost in the base: in time if every ratio has one, else in the cases' own unit."""
    rated = pairs[pairs["ratio"].notna()]
    if rated["base_time_us"].notna().all():
        return pairs["base_time_us"], "us"
    unit = rated["cost_unit"].mode().iloc[0]
    cost = pairs["base_cost"].where(pairs["cost_unit"] == unit)
    if not rate_unit(unit) or "base_flop" not in pairs:
        return cost, unit
    # One over a rate is a cost for each FLOP. Without the work, the smallest GEMM would seem to lose the most.
    work = cost * pairs["base_flop"]
    if rate_unit(unit) == "GFLOP/s":
        return work / 1000, "us"
    return 100 * work / (work * pairs["calls"].astype("float64").fillna(1))[rated.index].sum(), "% of the base"


def _split(pairs: pd.DataFrame, one_call: pd.Series, calls_compare: bool) -> dict[str, float]:
    more_calls = (pairs["new_calls"] - pairs["base_calls"]).astype("float64").where(pairs["ratio"].notna())
    known = _both(pairs, "choice")
    return {
        "choice_changed": float(pairs["lost"][pairs["choice_changed"]].sum()),
        "choice_same": float(pairs["lost"][known & ~pairs["choice_changed"]].sum()),
        "choice_unknown": float(pairs["lost"][~known].sum()),
        "calls_changed": float((more_calls * one_call).sum()) if calls_compare else 0.0,
    }


def _launches(pairs: pd.DataFrame, side: str) -> pd.DataFrame:
    names = {f"{side}_samples": "samples", f"{side}_log_mean": "mean", f"{side}_log_variance": "variance"}
    return pairs[list(names)].rename(columns=names)
