"""Real or noise: Welch's test on the log cost of each launch, Benjamini-Hochberg across cases, and a floor."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

USUAL_REPEATS = 5
_POWER = 0.8
# A missed slowdown costs more than a missed gain, so it gets the larger share of the false alarms.
_SLOWER_SHARE = 0.6
# Launches that agree to the last digit show a coarse timer, not a machine without noise.
_LEAST_VARIANCE = 0.002**2


@dataclass(frozen=True)
class Rule:
    """A change counts when it is over `floor`, and `alpha` is the share of false alarms that is put up with.

    That share holds for all cases `together`, or else for each one.
    """

    floor: float = 0.03
    alpha: float = 0.05
    together: bool = True


def judge(ratio: pd.Series, base: pd.DataFrame, new: pd.DataFrame, rule: Rule) -> pd.DataFrame:
    """For each ratio its `verdict`, its interval from `low` to `high`, `p_value` and the `repeats_needed` to settle it.

    `base` and `new` give the `samples`, `mean` and `variance` of the log costs, row by row with `ratio`.
    """
    counts = base["samples"], new["samples"]
    testable = ratio.notna() & (counts[0] + counts[1] > 2) & (counts[0] > 0) & (counts[1] > 0)
    verdict = pd.Series(np.where(ratio.isna(), "incomparable", "inconclusive"), ratio.index, "str")
    table = pd.DataFrame(np.nan, ratio.index, ["mean_ratio", "low", "high", "p_value", "repeats_needed"])
    if testable.any():
        tested = _tested(np.log(ratio[testable]), base[testable], new[testable], rule)
        verdict[testable] = tested.pop("verdict")
        table = tested.reindex(ratio.index)
    needed = table["repeats_needed"].fillna(USUAL_REPEATS).where(verdict == "inconclusive")
    return table.assign(verdict=verdict, repeats_needed=needed.astype("Int64"))


def _tested(change: pd.Series, base: pd.DataFrame, new: pd.DataFrame, rule: Rule) -> pd.DataFrame:
    from scipy import special  # scipy.stats takes a second to import

    error, freedom = _welch(base, new)
    shift = new["mean"] - base["mean"]
    one_tail = special.stdtr(freedom, -shift.abs() / error)
    p_value = np.minimum(one_tail / np.where(shift > 0, _SLOWER_SHARE, 1 - _SLOWER_SHARE), 1)
    below, above = (
        -special.stdtrit(freedom, rule.alpha * share) * error for share in (_SLOWER_SHARE, 1 - _SLOWER_SHARE)
    )
    # The ratio is one of medians and the test one of means, so an outlier can set them apart.
    low, high = np.minimum(shift - below, change), np.maximum(shift + above, change)
    floor = np.log1p(rule.floor)
    highest = _benjamini_hochberg(p_value.to_numpy(), rule.alpha) if rule.together else rule.alpha
    real = (p_value <= highest) & (shift * change > 0)
    same = (change.abs() <= floor) & (low >= -2 * floor) & (high <= 2 * floor)
    conditions = [real & (change > floor), real & (change < -floor), same]

    launches = 2 / (1 / base["samples"] + 1 / new["samples"])
    distance = special.ndtri(1 - rule.alpha / 2 / len(change)) + special.ndtri(_POWER)
    needed = launches * (distance * error / np.maximum(change.abs(), max(floor, 0.01))) ** 2
    columns = {
        "verdict": np.select(conditions, ["slower", "faster", "same"], "inconclusive"),
        "mean_ratio": np.exp(shift),
        "low": np.exp(low),
        "high": np.exp(high),
        "p_value": p_value,
        "repeats_needed": np.ceil(np.maximum(needed, launches) + 2),
    }
    return pd.DataFrame(columns)


def _welch(base: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The difference's standard error and degrees of freedom.

    A few launches can agree by luck, so the side with fewer is taken to be at least as noisy as the other.
    """
    borrows = [
        (side["samples"] < other["samples"]) & ~(side["variance"] > other["variance"])
        for side, other in ((base, new), (new, base))
    ]
    shares = [
        side["variance"].mask(borrowing, other["variance"]).clip(lower=_LEAST_VARIANCE) / side["samples"]
        for side, other, borrowing in zip((base, new), (new, base), borrows, strict=True)
    ]
    variance = shares[0] + shares[1]
    # Welch's own degrees of freedom (1947). Satterthwaite's, the usual ones, run low with few launches and miss more.
    freedom = variance**2 / (shares[0] ** 2 / (base["samples"] + 1) + shares[1] ** 2 / (new["samples"] + 1)) - 2
    pooled = base["samples"] + new["samples"] - 2
    return np.sqrt(variance), np.minimum(freedom, pooled).mask(borrows[0] | borrows[1], pooled)


def _benjamini_hochberg(p_values: np.ndarray, alpha: float) -> float:
    """The highest p-value that counts."""
    ordered = np.sort(p_values)
    passing = ordered[ordered <= alpha * np.arange(1, len(ordered) + 1) / len(ordered)]
    return float(passing.max(initial=-1))
