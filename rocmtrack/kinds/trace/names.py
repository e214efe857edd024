"""Short names of kernels, without a demangler."""

import re

from rocmtrack.digests import digest
from rocmtrack.phrases import shortened

UNNAMED = "unnamed kernel "  # followed by the hash of its code

_LONGEST = 48


def case_label(case: str) -> str:
    kernel, mark, occurrence = case.partition(" #")
    return _short_name(kernel) + mark + occurrence


def _short_name(symbol: str) -> str:
    """`_ZN2at6native4fillILi4EEEvv` becomes `at::native::fill<…>`. A few digits tell shortened names apart."""
    parts, rest = _qualified(symbol)
    name = "::".join(parts) + "<…>" * rest.startswith("I") if parts else symbol
    if len(name) <= _LONGEST and "…" not in name:
        return name
    name = shortened(name, _LONGEST)
    return f"{name} {digest(symbol, 4)}"


def base_name(symbol: str) -> str:
    """The function's own name, which every spelling of the symbol holds."""
    return [symbol, *_qualified(symbol)[0]][-1]


def _qualified(symbol: str) -> tuple[list[str], str]:
    if not symbol.startswith("_Z"):
        return [], ""
    nested, rest = symbol.startswith("_ZN"), symbol[2:].removeprefix("N")
    parts: list[str] = []
    while (length := re.match(r"L?(\d{1,4})", rest)) and (nested or not parts):
        end = length.end() + int(length[1])
        parts.append(rest[length.end() : end])
        rest = rest[end:]
    return [part for part in parts if not part.startswith("_GLOBAL__N")], rest
