"""Tables and text for a terminal. They read as well without colour, and a pipe gets whole lines."""

import re
import sys
import textwrap
from collections.abc import Sequence
from itertools import zip_longest

import pandas as pd
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from rocmtrack.kinds.base import Kind
from rocmtrack.model import Finding, Run
from rocmtrack.report import summary
from rocmtrack.views import Report, Section

_PIPE_WIDTH = 2000
_LONGEST_CELL = 110
_LONGEST_SENTENCE = 600
_NARROWEST_TEXT = 12
_GAP = "  "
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
    """A screen is too narrow for a column of sentences, so there each goes under its row."""
    console = _console()
    below = next((name for name in _SENTENCES if name in rows), None) if sys.stdout.isatty() else None
    columns = [_cells(str(name), column) for name, column in rows.items() if name != below]
    numeric = [column.dtype.kind in "iuf" for name, column in rows.items() if name != below]
    widths = _widths(columns, numeric, console.width)
    header, *lines = (_row(cells, widths, numeric) for cells in zip(*columns, strict=True))
    print_line(f"{header}\n{'─' * (sum(widths) + len(_GAP) * (len(widths) - 1))}", "dim")
    if not below:
        print("\n".join(lines), flush=True)
        return
    for line, detail in zip(lines, rows[below], strict=True):
        print_line(line)
        if isinstance(detail, str):
            print_line(textwrap.fill(detail, console.width, initial_indent=_GAP, subsequent_indent=_GAP), "cyan")


def _cells(name: str, column: pd.Series) -> list[str]:
    longest = _LONGEST_SENTENCE if name in _SENTENCES else _LONGEST_CELL
    texts = [name, *(summary.shortened(summary.cell(value), longest) for value in column.tolist())]
    return [text if text.isprintable() else _CONTROL.sub(" ", text).replace("\n", " ") for text in texts]


def _widths(columns: Sequence[Sequence[str]], numeric: Sequence[bool], available: int) -> list[int]:
    """The widest texts give way until the table fits. rich's own table takes half a millisecond for each row."""
    widths = [max(map(cell_len, column)) for column in columns]
    texts = [place for place, is_number in enumerate(numeric) if not is_number]
    for _ in range(sum(widths) + len(_GAP) * (len(widths) - 1) - available if texts else 0):
        widest = max(texts, key=widths.__getitem__)
        widths[widest] -= widths[widest] > _NARROWEST_TEXT
    return widths


def _row(cells: Sequence[str], widths: Sequence[int], numeric: Sequence[bool]) -> str:
    """A text that is wider than its column goes on in further lines."""
    folded = [
        [cell] if cell_len(cell) <= width else textwrap.wrap(cell, width)
        for cell, width in zip(cells, widths, strict=True)
    ]
    lines = (_GAP.join(map(_padded, parts, widths, numeric)) for parts in zip_longest(*folded, fillvalue=""))
    return "\n".join(map(str.rstrip, lines))


def _padded(text: str, width: int, is_number: bool) -> str:
    return text.rjust(width) if is_number else text + " " * (width - cell_len(text))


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
