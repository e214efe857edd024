"""What to say about a comparison, whatever the format."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

import pandas as pd

from rocmtrack.comparison import differences, wording
from rocmtrack.comparison.matrix import column_names
from rocmtrack.comparison.result import Comparison, Matrix
from rocmtrack.comparison.sides import Side
from rocmtrack.model import counted
from rocmtrack.report import summary
from rocmtrack.report.json_lines import records
from rocmtrack.report.run_files import REPORT
from rocmtrack.tracking.ui_links import artifact_link
from rocmtrack.views import Bars, Chart, Plot, Report, Section, Series

_TOP = 10
_REPRODUCERS = 5
_CHART_CASES = 15
_MOST_POINTS = 2000


def report(result: Comparison | Matrix) -> Report:
    """For a terminal or a pull request."""
    page = _matrix_report(result) if isinstance(result, Matrix) else _pair_report(result)
    page.tone = _tone(result)
    commands = [command for comparison in result.comparisons for command in comparison.commands]
    if commands:
        page.commands["To settle it, measure each on its own machine and compare those runs"] = [
            *dict.fromkeys(commands)
        ]
    if result.url:
        page.links["Side by side in MLflow"] = result.url
    if result.run and result.run.url:
        page.links[f"Logged as run {result.run.run_id}"] = artifact_link(result.run.url, REPORT)
    return page


def full_report(result: Comparison | Matrix) -> Report:
    """With plots, links to the runs, and the commands that reproduce it."""
    page, pairs = report(result), result.comparisons
    page.charts = _charts(result)
    sides = [pairs[0].base, *(pair.new for pair in pairs)]
    for name, side in zip(column_names(pairs), sides, strict=True):
        page.links |= {f"{name} in MLflow": side.run.url} if side.run.url else {}
    worst = pd.concat([pair.cases.head(_REPRODUCERS) for pair in pairs]).sort_values("lost", ascending=False)
    rows = (
        pairs[0]
        .base.run.cases.merge(worst[worst["lost"] > 0][["case"]].drop_duplicates(), how="right")
        .head(_REPRODUCERS)
    )
    drivers = [pairs[0].kind.case_params(row).get("driver.command") for row in records(rows)]
    workloads = [side.run.params.get("workload.command") for side in sides]
    sources = [[run.run_id or run.params.get("input.path", "") for run in side.runs] for side in sides]
    again = shlex.join(["rocmtrack", "compare", *map(",".join, sources)]) if all(map(all, sources)) else None
    purposes = {"The largest losses, one by one": drivers, "The workload": workloads, "This comparison": [again]}
    page.commands |= {
        purpose: [*dict.fromkeys(map(str, filter(None, lines)))] for purpose, lines in purposes.items() if any(lines)
    }
    return page


def _tone(result: Comparison | Matrix) -> Literal["good", "bad", "unsure"]:
    pairs = result.comparisons
    if pairs[0].gate:
        return "good" if not result.exit_status else "bad" if result.exit_status == 1 else "unsure"
    if any(pair.verdicts["slower"] or wording.newly_failing(pair) for pair in pairs):
        return "bad"
    return "unsure" if any(pair.verdicts["inconclusive"] or not pair.geomean_ratio for pair in pairs) else "good"


def _pair_report(comparison: Comparison) -> Report:
    base, new = wording.side_names(comparison)
    lines = [comparison.gate.message] if comparison.gate else []
    lines += [f"Base: {_described(comparison.base)}", f"New: {_described(comparison.new)}", _counts(comparison)]
    ranked, *other_cases = _case_sections(comparison)
    sections = [
        ranked,
        _split_section(comparison),
        _params_section([comparison.base, comparison.new], ["base", "new"]),
        _load_section([comparison.base, comparison.new], ["base", "new"]),
        *comparison.sections,
        *other_cases,
        _unmatched_section(comparison, "Only in the new run", comparison.appeared),
        _unmatched_section(comparison, "Only in the base", comparison.vanished),
    ]
    notes = [finding.message for finding in comparison.findings]
    return Report(f"{new} against {base}", comparison.summary, lines=lines, notes=notes, sections=sections)


def _described(side: Side) -> str:
    run = side.run
    identity = f", {run.run_id[:8]}" if run.run_id and len(side.runs) == 1 else ""
    host = f", host {run.params['host.name']}" if "host.name" in run.params else ""
    return f"{run.name} ({run.kind}{identity}) on {summary.machine(run.params)}{host}"


def _counts(comparison: Comparison) -> str:
    parts = [
        f"{counted(comparison.matched, comparison.kind.case_noun)} matched",
        f"{comparison.only_base:,} only in the base",
        f"{comparison.only_new:,} only in the new run",
    ]
    if comparison.cases[["base_choice", "new_choice"]].notna().all(axis="columns").any():
        parts.append(f"{comparison.kind.choice_noun} changed in {comparison.choice_changed:,}")
    if ratio := comparison.geomean_ratio:
        ratios = comparison.cases["ratio"]
        parts += [f"geometric-mean ratio {ratio:.4g}", f"{(ratios > 1).sum():,} above 1", f"worst {ratios.max():.4g}"]
    return ", ".join(parts) + "."


def _case_sections(comparison: Comparison) -> list[Section]:
    cases = comparison.cases
    units = cases["cost_unit"].unique()
    unit = units[0] if len(units) == 1 else "cost"
    names = {"base_cost": f"base {unit}", "new_cost": f"new {unit}", "lost": f"lost {comparison.lost_unit}"}
    names |= {"low": "95% low", "high": "95% high", "peak_ratio": "by peaks"}
    columns = ["case", "ratio", "low", "high", "peak_ratio", "verdict", "base_cost", "new_cost", "calls", "lost"]
    if comparison.verdicts["inconclusive"] == cases["ratio"].count():
        columns.remove("verdict")  # a finding says it once
    table = cases[[*columns, "evidence"]].round({"ratio": 3, "low": 3, "high": 3, "peak_ratio": 3})
    table = table.assign(ratio=table["ratio"].where(table["ratio"] > 0.1, cases["ratio"])).rename(columns=names)
    noun = comparison.kind.case_noun.capitalize()
    rated = cases["ratio"].notna()
    gained = table[cases["lost"] < 0].iloc[::-1] if rated.sum() > _TOP else table.iloc[:0]
    bases = cases.loc[~rated, ["case", "base_basis", "new_basis", "evidence"]]
    return [
        Section(f"{noun}s, most time lost first (a ratio above 1 is slower)", table[rated], rows=_TOP),
        Section("Most time gained", gained, rows=3),
        Section("Without a ratio", bases.sort_values("evidence", key=pd.isna, kind="stable"), rows=5),
    ]


def _split_section(comparison: Comparison) -> Section:
    noun, choice = comparison.kind.case_noun, comparison.kind.choice_noun
    chosen = comparison.cases["base_choice"].notna().any() or comparison.cases["new_choice"].notna().any()
    names = {
        "choice_changed": f"where the {choice} changed",
        "choice_same": f"where the {choice} did not change",
        "choice_unknown": f"where the {choice} is not known" if chosen else f"in matched {noun}s",
        "calls_changed": "to a different number of calls",
        "appeared": f"to {noun}s that appeared",
        "vanished": f"to {noun}s that vanished",
    }
    rows = [(names[part], amount) for part, amount in comparison.lost.items() if amount]
    rows += [("in all", sum(comparison.lost.values()))] * (len(rows) > 1)
    uncounted = rows and comparison.cases["calls"].isna().any()
    note = f"A {noun} without a count of calls counts once." if uncounted else ""
    return Section("Time lost (a gain is negative)", pd.DataFrame(rows, columns=["lost", comparison.lost_unit]), note)


def _params_section(sides: Sequence[Side], names: Sequence[str]) -> Section:
    base, *others = params = [side.run.params for side in sides]
    changed = dict.fromkeys(name for other in others for name in differences.changed_params(base, other))
    rows = [(name, *(differences.value_of(name, side) or "(unknown)" for side in params)) for name in changed]
    return Section("Params that differ", pd.DataFrame(rows, columns=["", *names]), rows=15)


def _load_section(sides: Sequence[Side], names: Sequence[str]) -> Section:
    metrics = [side.run.metrics for side in sides]
    sampled = sorted({name for side in metrics for name in side if name.startswith("load/")})
    rows = [(name.removeprefix("load/"), *(side.get(name, float("nan")) for side in metrics)) for name in sampled]
    return Section("Under load", pd.DataFrame(rows, columns=["", *names]))


def _unmatched_section(comparison: Comparison, title: str, cases: pd.DataFrame) -> Section:
    table = cases[["case", "choice", "calls", "time_us", "total_us"]]
    return Section(title, table.rename(columns={"choice": comparison.kind.choice_noun}), rows=3)


def _matrix_report(matrix: Matrix) -> Report:
    pairs = matrix.comparisons
    base, *names = column_names(pairs)
    sides = [pairs[0].base, *(pair.new for pair in pairs)]
    overview = [{"run": name, **_overview(pair)} for name, pair in zip(names, pairs, strict=True)]
    units = ", ".join(pairs[0].base.run.cases["cost_unit"].unique())
    sections = [
        Section("Runs", pd.DataFrame(overview), rows=len(pairs)),
        Section(f"Ratio to {base}, most time lost first (above 1 is slower)", matrix.ratios.round(3)),
        Section(f"Cost of one call ({units})", matrix.cases),
        _params_section(sides, [base, *names]),
        _load_section(sides, [base, *names]),
    ]
    lines = [f"{name}: {pair.gate.message}" for name, pair in zip(names, pairs, strict=True) if pair.gate]
    lines += [f"Base: {_described(sides[0])}", *(pair.summary for pair in pairs)]
    by_code: defaultdict[str, list[str]] = defaultdict(list)
    for name, pair in zip(names, pairs, strict=True):
        for finding in pair.findings:
            by_code[finding.code].append(f"{name}: {finding.message}")
    notes = [first + f" Likewise {counted(len(more), 'more run')}." * bool(more) for first, *more in by_code.values()]
    return Report(f"{len(pairs)} runs against {base}", matrix.summary, lines=lines, notes=notes, sections=sections)


def _overview(pair: Comparison) -> dict[str, Any]:
    return {
        "machine": summary.machine(pair.new.run.params),
        "matched": pair.matched,
        "ratio": pair.geomean_ratio or float("nan"),
        "by peaks": pair.peak_ratio or float("nan"),
        **{verdict: pair.verdicts[verdict] for verdict in ("slower", "faster", "same", "inconclusive")},
        f"{pair.kind.choice_noun} changed": pair.choice_changed,
    }


def _charts(result: Comparison | Matrix) -> dict[str, Chart]:
    if isinstance(result, Comparison):
        return {"lost": _lost_chart(result), "ratios": _ratio_chart(result)} if result.geomean_ratio else {}
    names = column_names(result.comparisons)[1:]
    ratios = {name: pair.geomean_ratio for name, pair in zip(names, result.comparisons, strict=True)}
    known = {name: ratio for name, ratio in ratios.items() if ratio}
    axis = "geometric-mean ratio; above 1 is slower"
    return {"ratios": Bars("Each run against the base", axis, [*known], {axis: [*known.values()]}, 1)} if known else {}


def _lost_chart(comparison: Comparison) -> Bars:
    cases = comparison.cases.dropna(subset="lost")
    top = cases.loc[cases["lost"].abs().nlargest(_CHART_CASES).index.sort_values()]
    parts = {"other": ~top["choice_changed"], f"{comparison.kind.choice_noun} changed": top["choice_changed"]}
    series = {name: top["lost"].where(chosen, 0).tolist() for name, chosen in parts.items()}
    series = series if top["choice_changed"].any() else {"lost": top["lost"].tolist()}
    labels = [comparison.kind.label(case) for case in top["case"]]
    return Bars("Largest losses and gains", f"lost over all calls, {comparison.lost_unit}", labels, dict(series))


def _ratio_chart(comparison: Comparison) -> Plot:
    """Of very many cases, evenly many from each part of the order of ratios, which keeps both ends."""
    cases = comparison.cases.dropna(subset="ratio").sort_values("ratio")
    step = -(-len(cases) // _MOST_POINTS)
    cases = cases.iloc[sorted({*range(0, len(cases), step), len(cases) - 1})]
    colors = {"inconclusive": 7, "same": 0, "faster": 2, "slower": 3}
    series = [
        Series(verdict, chosen["base_cost"].tolist(), chosen["ratio"].tolist(), color=color)
        for verdict, color in colors.items()
        if len(chosen := cases[cases["verdict"] == verdict])
    ]
    series.append(Series("no change", [cases["base_cost"].min(), cases["base_cost"].max()], [1, 1], "dashed", 7))
    title = f"Ratio of each {comparison.kind.case_noun}" + (f" (one in {step} shown)" if step > 1 else "")
    axis = f"one call in the base, {cases['cost_unit'].iloc[0]}"
    return Plot(title, axis, "new / base; above 1 is slower", series, log_x=True, log_y=True)
