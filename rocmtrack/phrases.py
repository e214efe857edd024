"""Counts, lists and long texts, as every message puts them."""

from collections.abc import Iterable


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 case`, `1,200 cases`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def some(items: Iterable[str], most: int, separator: str = ", ") -> str:
    """`a, b and 12 more`."""
    listed = list(items)
    return separator.join(listed[:most]) + f" and {len(listed) - most:,} more" * (len(listed) > most)


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"
