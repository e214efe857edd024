"""`--fail-if-slower`: pass, fail, or say that the data cannot decide."""

import math

import pandas as pd

from rocmtrack.comparison import wording
from rocmtrack.comparison.result import Comparison, Gate
from rocmtrack.comparison.statistics import USUAL_REPEATS
from rocmtrack.errors import RocmtrackError
from rocmtrack.phrases import counted

_EXIT_STATUS = {"passed": 0, "failed": 1, "undecided": 3}


def percent(limit: str | float) -> float:
    """`5%`, `5` and 5 all mean five per cent."""
    try:
        value = float(str(limit).strip().removesuffix("%"))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise RocmtrackError(f"The limit {limit!r} is no percentage of 0 or more. Write it as in 5%.")
    return value


def decide(comparison: Comparison, limit_pct: float) -> Gate:
    outcome, reason, repeats = _decision(comparison, limit_pct)
    return Gate(limit_pct, outcome, _EXIT_STATUS[outcome], f"Gate {outcome}: {reason}.", repeats)


def _decision(comparison: Comparison, limit_pct: float) -> tuple[str, str, int | None]:
    cases, noun, limit = comparison.cases, comparison.kind.case_noun, f"{limit_pct:g}%"
    base, new = comparison.base.run, comparison.new.run
    highest = (1 + limit_pct / 100) * (1 + 1e-12)
    # The median of a few launches wanders more than their mean, and the mean follows an outlier: both must be past.
    past = cases[cases[["ratio", "mean_ratio"]].min(axis="columns") > highest]
    if len(slower := past[past["verdict"] == "slower"]):
        return "failed", f"{counted(len(slower), noun)} slower by more than {limit}, {_worst(comparison, slower)}", None
    if failing := wording.newly_failing(comparison):
        first = wording.case_name(comparison, failing[0])
        return "failed", f"{counted(len(failing), noun)} newly failing, the first {first}", None
    if new.status == "failed" and base.status == "ok":
        return "failed", "the new run failed, and the base did not", None
    if not comparison.matched:
        return "undecided", f"no {noun} matched. Compare runs of the same work", None
    if not comparison.measured.any():
        advice = f"Measure both with {USUAL_REPEATS} repeats"
        return "undecided", f"no time was measured on both sides. {advice}", USUAL_REPEATS
    if len(unsettled := past[past["verdict"] == "inconclusive"]):
        repeats = wording.repeats_for(unsettled)
        found = f"{counted(len(unsettled), noun)} past {limit} but inconclusive, {_worst(comparison, unsettled)}"
        return "undecided", f"{found}. About {repeats} repeats a side should settle it", repeats
    unmeasured = int((~comparison.measured).sum())
    if new.status in ("killed", "partial") and (left := unmeasured + comparison.only_base):
        return "undecided", f"the new run is {new.status} and lacks {counted(left, noun)}. Run it to its end", None
    remarks = {
        "more had no measured time to check": unmeasured,
        "more matched nothing": comparison.only_base + comparison.only_new,
        "past it by the median of the launches, but not by their mean": (cases["ratio"] > highest).sum() - len(past),
    }
    aside = "".join(f" ({count:,} {remark})" for remark, count in remarks.items() if count)
    checked = counted(comparison.matched - unmeasured, noun)
    return "passed", f"of {checked}, none is slower by more than {limit}{aside}", None


def _worst(comparison: Comparison, cases: pd.DataFrame) -> str:
    worst = cases.loc[cases["ratio"].idxmax()]
    return f"the worst {wording.case_name(comparison, worst['case'])} at {worst['ratio']:.2f}x"
