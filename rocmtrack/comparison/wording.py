"""A comparison in words: its one sentence, and what the reader should know before trusting it."""

import re
import shlex
from collections.abc import Iterator, Sequence

import pandas as pd

from rocmtrack.comparison import causes, differences
from rocmtrack.comparison.result import Comparison
from rocmtrack.comparison.sides import gpu_of, gpus_differ
from rocmtrack.kinds import kind_named
from rocmtrack.model import UNKNOWN, Finding, Run
from rocmtrack.phrases import counted, shortened, some

_SUSPECTS_NAMED = 4
_LONGEST_NAME = 80
_MOST_REPEATS = 100
_VARIABLE = re.compile(r"env\.\w+")


def speed(ratio: float) -> str:
    """`1.20x slower`, `3.5x faster`."""
    factor = _factor(max(ratio, 1 / ratio))
    return factor if factor == "1.00x" else f"{factor} {'slower' if ratio > 1 else 'faster'}"


def _factor(ratio: float) -> str:
    return f"{ratio:,.{2 if ratio < 10 else 1 if ratio < 100 else 0}f}x"


def case_name(comparison: Comparison, case: str) -> str:
    return f"`{shortened(comparison.kind.label(case), _LONGEST_NAME)}`"


def side_names(comparison: Comparison) -> tuple[str, str]:
    base, new = comparison.base.run.name, comparison.new.run.name
    return (base, new) if base and new and base != new else (f"the base {base}".strip(), f"the new {new or 'run'}")


def sentence(comparison: Comparison) -> str:
    """What a person could paste into a bug report: how much, where most of it is, and what changed with it."""
    base, new = comparison.base.run.params, comparison.new.run.params
    suspects = differences.suspects(base, new) + differences.load_suspects(comparison.load)
    clauses = [_overall(comparison), _failures(comparison), _largest(comparison), _other_work(comparison)]
    clauses.append(f"what differs: {some(suspects, _SUSPECTS_NAMED)}" if suspects else "")
    return "; ".join(filter(None, clauses)) + "."


def _overall(comparison: Comparison) -> str:
    (base, new), noun, verdicts = side_names(comparison), comparison.kind.case_noun, comparison.verdicts
    if not comparison.matched:
        return f"{new} and {base} have no {noun} in common"
    weighted = comparison.cases["calls"].notna().any() and comparison.total_ratio
    ratio = weighted or comparison.geomean_ratio
    if ratio is None:
        return f"{new} and {base} share {counted(comparison.matched, noun)}, but no times that can be compared"
    rated = counted(comparison.matched - verdicts["incomparable"], noun)
    scope = f"in total over {rated}" if weighted else f"in the geometric mean of {rated}"
    decided = verdicts["slower"] or verdicts["faster"]
    tally = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.items() if count)
    if not decided and not verdicts["inconclusive"]:
        return f"{new} is as fast as {base} ({ratio:.2f}x {scope})"
    if not decided and not verdicts["same"]:
        tally = "unconfirmed"
    relation = f"as fast as {base}" if speed(ratio) == "1.00x" else f"{speed(ratio)} than {base}"
    peaks = f", where peak FLOP/s alone would make it {speed(comparison.peak_ratio)}" if comparison.peak_ratio else ""
    return f"{new} {'is' if decided else 'looks'} {relation} {scope} ({tally}){peaks}"


def _failures(comparison: Comparison) -> str:
    failing = newly_failing(comparison)
    names = some((case_name(comparison, case) for case in failing), 1)
    return names and names + (" now fail" if len(failing) > 1 else " now fails")


def newly_failing(comparison: Comparison) -> list[str]:
    cases, appeared = comparison.cases, comparison.appeared
    matched = cases["case"][causes.fails(cases["new_status"]) & ~causes.fails(cases["base_status"])]
    return [*matched.tolist(), *appeared["case"][causes.fails(appeared["status"])].tolist()]


def _largest(comparison: Comparison) -> str:
    """A confirmed change goes before an unconfirmed one, and a loss before a gain."""
    cases, floor = comparison.cases, 1 + comparison.rule.floor
    unsettled = cases["verdict"] == "inconclusive"
    candidates = (
        ("the largest loss", cases["verdict"] == "slower", 0),
        ("the largest gain", cases["verdict"] == "faster", -1),
        ("the largest apparent loss", unsettled & (cases["ratio"] > floor), 0),
        ("the largest apparent gain", unsettled & (cases["ratio"] < 1 / floor), -1),
        ("the first change", cases["choice_changed"], 0),
    )
    for what, chosen, end in candidates:
        if chosen.any():
            case = cases.iloc[chosen.to_numpy().nonzero()[0][end]]
            amount = f", {speed(case['ratio'])}" if pd.notna(case["ratio"]) and case["verdict"] != "same" else ""
            return f"{what} is in {case_name(comparison, case['case'])}{amount}{_why(comparison, case)}"
    # A kind can know that a case is the same whatever its ratio, and then has said why.
    apart = (cases["ratio"] > floor) | (cases["ratio"] < 1 / floor)
    for _, case in cases[apart & (cases["verdict"] == "same") & cases["evidence"].notna()].head(1).iterrows():
        return f"the ratio misleads in {case_name(comparison, case['case'])}{_why(comparison, case)}"
    return ""


def _why(comparison: Comparison, case: pd.Series) -> str:
    if pd.notna(case["evidence"]):
        return f" ({', '.join(case['evidence'].split('; ')[:2])})"
    return f" (same {comparison.kind.choice_noun})" if case[["base_choice", "new_choice"]].notna().all() else ""


def _other_work(comparison: Comparison) -> str:
    """Work that came, went or is called more often belongs in the sentence when it outweighs the rest of the change."""
    lost, totals = comparison.lost, [side.run.cases["total_us"].sum() for side in (comparison.base, comparison.new)]
    if not comparison.matched or comparison.lost_unit != "us" or not all(totals):
        return ""
    notable = max(abs(comparison.cases["lost"].sum()), comparison.rule.floor * totals[0])
    parts = [came_and_went(comparison)] * bool(max(lost["appeared"], -lost["vanished"]) > notable)
    parts += ["the number of calls changed"] * bool(abs(lost["calls_changed"]) > notable)
    whole = f", so the whole takes {_factor(totals[1] / totals[0])} the time" * (
        not comparison.verdicts["incomparable"]
    )
    return ", ".join(parts) + whole if parts else ""


def came_and_went(comparison: Comparison) -> str:
    counts = {"appeared": comparison.only_new, "vanished": comparison.only_base}
    return " and ".join(f"{counted(n, comparison.kind.case_noun)} {verb}" for verb, n in counts.items() if n)


def repeats_for(cases: pd.DataFrame) -> int:
    """The launches a side that would probably settle these inconclusive cases."""
    return int(min(cases["repeats_needed"].astype("float64").fillna(5).max(), _MOST_REPEATS))


def commands(comparison: Comparison, compared: Sequence[Run]) -> list[str]:
    """What would settle the open cases, for each side with too few launches. `compared` are all sides' runs."""
    cases = comparison.cases
    estimated = (cases["base_basis"] == "estimated") | (cases["new_basis"] == "estimated")
    unsettled = cases[(cases["verdict"] == "inconclusive") | estimated]
    if unsettled.empty:
        return []
    repeats = (comparison.gate and comparison.gate.repeats_needed) or repeats_for(unsettled)
    sides = {"base": comparison.base.runs[0], "new": comparison.new.runs[0]}
    short = [run for name, run in sides.items() if unsettled[f"{name}_samples"].min() < repeats]
    return list(dict.fromkeys(filter(None, (_remeasuring(run, repeats, compared) for run in short))))


def _remeasuring(run: Run, repeats: int, compared: Sequence[Run]) -> str | None:
    """Under the variables that set the run apart, or every side would measure the same."""
    names = {name for other in compared for name in differences.changed_params(run.params, other.params)}
    values = {name[4:]: differences.value_of(name, run.params) for name in sorted(names) if _VARIABLE.fullmatch(name)}
    unset = [word for name, value in values.items() if value == "(unset)" for word in ("-u", name)]
    given = [f"{name}={value.removeprefix('(empty)')}" for name, value in values.items() if value and name not in unset]
    own = f"{shlex.join(['env', *unset, *given])} " if unset or given else ""
    command = kind_named(run.kind).remeasure(run, repeats)
    return command and command.replace("rocmtrack ", f"{own}rocmtrack ", 1)


def findings(comparison: Comparison) -> Iterator[Finding]:
    cases, noun = comparison.cases, comparison.kind.case_noun
    unsettled, no_ratio = cases["verdict"] == "inconclusive", cases["ratio"].isna()
    estimated = no_ratio & ((cases["base_basis"] == "estimated") | (cases["new_basis"] == "estimated"))
    timed = no_ratio & ~estimated & (cases["base_cost"] > 0) & (cases["new_cost"] > 0)
    noisy = unsettled & cases["p_value"].notna()
    unnamed = pd.concat([comparison.vanished["case"], comparison.appeared["case"]]).str.startswith(UNKNOWN)
    remarks = {
        "not_measured": (
            unsettled & ~comparison.measured,
            "The ratio of {} rests on a cached time, which says nothing about today's speed: inconclusive.",
        ),
        "single_sample": (
            unsettled & comparison.measured & ~noisy,
            "One launch against one cannot tell a change from noise, which leaves {} inconclusive.",
        ),
        "too_noisy": (
            noisy,
            "The launches of {} vary too much to tell: "
            f"about {repeats_for(cases[noisy]) if noisy.any() else 0} a side should settle it.",
        ),
        "estimated_time": (estimated, "An estimate is no time, which leaves {} without a ratio."),
        "units_differ": (timed, "Costs in different units leave {} without a ratio."),
        "no_time": (no_ratio & ~estimated & ~timed, "A missing time leaves {} without a ratio."),
        "unknown_cases": (unnamed, "{} could not be identified, and so matched nothing."),
    }
    for code, (chosen, message) in remarks.items():
        if chosen.any():
            yield Finding(code, message.format(counted(int(chosen.sum()), noun)))
    for name, side in zip(side_names(comparison), (comparison.base, comparison.new), strict=True):
        if side.run.status != "ok":
            yield Finding("run_not_ok", f"The status of {name} is {side.run.status}, so {noun}s may be missing.")
    if {run.run_id for run in comparison.base.runs} & {run.run_id for run in comparison.new.runs} - {None}:
        yield Finding("same_run", "The same run is on both sides, so they agree more than two runs would.")
    params = comparison.base.run.params, comparison.new.run.params
    in_time = comparison.geomean_ratio and comparison.lost_unit == "us"
    if in_time and gpus_differ(*params) and not comparison.peak_ratio:
        gpus = ", ".join(map(gpu_of, params))
        yield Finding("no_peaks", f"The GPUs differ ({gpus}), and a peak to set them against is unknown.")
