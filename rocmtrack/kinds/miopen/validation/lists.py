"""Command lists, as people keep them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from rocmtrack.kinds.miopen.command import CommandError
from rocmtrack.kinds.miopen.validation.lines import (
    SHELL_OPERATOR,
    CommandLine,
    listed_command,
    named_command,
    without_comment,
)
from rocmtrack.kinds.miopen.validation.plan import Plan
from rocmtrack.model import Finding, counted

_CONTINUED = re.compile(r"(?:\\|\s[\^`])$")  # sh, cmd and PowerShell
_UNIQ_COUNT = re.compile(r" +(\d{1,12}) ")
_ASSIGNMENT = re.compile(r"(?:^|\s)[A-Z_][A-Z0-9_]*=")
_LIKE_A_COMMAND = re.compile(r"(?i:MIOpenDriver)(?:\.exe)?(?:\s+\S*\s*-|\s*$)|(?:^|\s)--?[A-Za-z_]+\s+\d+\s+-")
_WRITTEN_FLAGS = 13  # a convolution's sizes, all spelt out
_REMARKS = {
    "other_lines": "No driver command is on {}, which went unused.",
    "shell_ignored": "Only the driver's arguments were taken from {}. Variables, pipes and redirections were not: "
    "set variables in the environment.",
    "flags_only": "No operation is named on {}, read as `conv` (fp32).",
}
_command_of = lru_cache(maxsize=1 << 12)(CommandLine.command)


def read_lists(lists: Mapping[str, str]) -> Plan:
    """`lists` has each list's text by its name. A command that is listed again counts as another call."""
    plan, remarks = Plan(), defaultdict[str, list[str]](list)
    for name, text in lists.items():
        lines = text.split("\n")
        for number, line in _statements(lines):
            place = f"line {number}" + f" of {name}" * (len(lists) > 1)
            try:
                if number == len(lines) and _is_cut_short(lines):
                    raise CommandError("it looks cut short. If it is whole, end it with a line break")
                for code in _add_line(plan, line):
                    remarks[code].append(place)
            except CommandError as error:
                plan.broken.append((place, str(error)[:200]))
    plan.name_variants()
    for code, places in remarks.items():
        shown = f"{counted(len(places), 'line')} ({', '.join(places[:5])}{', ...' * (len(places) > 5)})"
        plan.findings.append(Finding(code, _REMARKS[code].format(shown)))
    return plan


def _statements(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Lines without comments and with their continuations, by the number of the first."""
    parts: list[str] = []
    first = 0
    for number, line in enumerate(map(without_comment, lines), 1):
        if parts and named_command(line) and any(map(named_command, parts[:1])):  # a stray backslash joins nothing
            yield first, " ".join(parts)
            parts = []
        first = first if parts else number
        parts.append(_CONTINUED.sub("", line))
        if parts[-1] == line:
            if (statement := " ".join(parts)).strip(' \t,;"`'):
                yield first, statement
            parts = []
    if parts:
        yield first, " ".join(parts)


def _is_cut_short(lines: Sequence[str]) -> bool:
    """The driver has a default for every flag, so only a machine-written line before it can give a cut one away."""
    commands = [found for line in lines[-2:] if (found := listed_command(without_comment(line)))]
    flags = [[flag for flag in found.arguments.split()[1::2] if flag != "-t"] for found in commands]
    return len(flags) == 2 and len(flags[0]) >= _WRITTEN_FLAGS and flags[0][:-1][: len(flags[1])] == flags[1]


def _add_line(plan: Plan, line: str) -> list[str]:
    """Returns the codes of the remarks that the line earns."""
    found = listed_command(line)
    if not found:
        if _LIKE_A_COMMAND.search(line) and not _ASSIGNMENT.match(line.removeprefix("export")):
            raise CommandError(f"it names no operation such as conv or convfp16: {line.strip()[:60]!r}")
        return ["other_lines"]
    for listed in (found, *filter(None, map(named_command, SHELL_OPERATOR.split(found.after)))):
        count = _UNIQ_COUNT.match(listed.before)
        is_call = "Find" not in (listed.logged_by or "")
        plan.add(_command_of(listed._replace(after="")), (int(count[1]) if count else 1) * is_call)
    has_shell = found.after.strip("; ") or _ASSIGNMENT.search(found.before)
    return ["flags_only"] * found.flags_alone + ["shell_ignored"] * bool(has_shell)
