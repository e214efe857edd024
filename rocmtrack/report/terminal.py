"""Tables and text for a terminal. They read as well without colour, and a pipe gets whole lines."""

import re
import sys
from collections.abc import Sequence

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rocmtrack.kinds.base import Kind
from rocmtrack.model import Finding, Run
from rocmtrack.report import summary
from rocmtrack.views import Report, Section

_PIPE_WIDTH = 2000
_LONGEST_CELL = 110
_LONGEST_SENTENCE = 600
_SENTENCES = ("evidence", "what changed")
_TONES = {"good": "bold green", "bad": "bold red", "unsure": "bold yellow", "plain": "bold"}
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def _console() -> Console:
    return Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH, highlight=False)


def _text(content: str, style: str = "") -> Text:
    """Names come from users' files: they are neither markup nor terminal codes."""
    return Text(_CONTROL.sub(" ", content), style)


def print_line(line: str = "", style: str = "") -> None:
    _console().print(_text(line, style), soft_wrap=True)


def print_section(section: Section, kind: Kind | None = None, rows: int | None = None) -> None:
    shown, hidden = summary.top_rows(section, kind, rows)
    if shown.empty and not section.note:
        return
    print_line()
    if section.title:
        print_line(section.title, "bold")
    if not shown.empty:
        _print_table(shown)
    if hidden:
        print_line(f"... and {hidden:,} more (--rows 0 shows all)", "dim")
    if section.note:
        print_line(section.note, "dim")


def _print_table(rows: pd.DataFrame) -> None:
    """A screen is too narrow for a column of sentences, so there each goes under the last line of its row."""
    console = _console()
    below = next((name for name in _SENTENCES if name in rows), None) if sys.stdout.isatty() else None
    details = iter(rows[below] if below else ())
    lines = []
    for segments in console.render_lines(_table(rows.drop(columns=below or []), bool(below)), pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        if line or not below:
            lines.append(line)
        elif isinstance(detail := next(details, None), str):
            lines += [Text("  ") + part for part in _text(detail, "cyan").wrap(console, console.width - 2)]
    console.print(Text("\n").join(lines), soft_wrap=True)


def _table(rows: pd.DataFrame, spaced: bool) -> Table:
    """With `spaced`, an empty line follows each row."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, header_style="dim")
    for name, column in rows.items():
        is_number = column.dtype.kind in "iuf"
        table.add_column(_text(str(name)), justify="right" if is_number else "left", no_wrap=is_number, overflow="fold")
    longest = [_LONGEST_SENTENCE if name in _SENTENCES else _LONGEST_CELL for name in rows]
    for row in rows.itertuples(index=False):
        table.add_row(*map(_text, map(summary.shortened, map(summary.cell, row), longest)))
        if spaced:
            table.add_row()
    return table


def print_findings(findings: Sequence[Finding]) -> None:
    if findings:
        print_line()
        print_line("Findings", "bold")
    for finding in findings:
        print_line(f"- {finding.message}", "yellow")


def print_run(run: Run, kind: Kind, sections: Sequence[Section], rows: int | None = None) -> None:
    print_line(f"{run.kind} {run.name}: {run.status}", "bold")
    print_line(summary.headline(run, kind))
    for section in (summary.case_section(run, kind), *sections):
        print_section(section, kind, rows)
    print_findings(run.findings)


def print_report(report: Report, kind: Kind, rows: int | None = None) -> None:
    print_line(report.lead, _TONES[report.tone])
    for line in report.lines:
        print_line(line)
    for section in report.sections:
        print_section(section, kind, rows)
    if report.notes or report.commands or report.links:
        print_line()
    for note in report.notes:
        print_line(note, "yellow")
    for purpose, commands in report.commands.items():
        print_line(f"{purpose}:")
        for command in commands:
            print_line(f"  {command}")
    for text, address in report.links.items():
        print_line(f"{text}: {address}")
