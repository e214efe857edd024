"""CSV as a tool wrote it or as a spreadsheet saved it again."""

from __future__ import annotations

import io
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rocmtrack.errors import RocmtrackError
from rocmtrack.inputs import text

if TYPE_CHECKING:
    import pyarrow as pa

_TITLE_LINES = 20


@dataclass
class Header:
    line: int  # from 0
    separator: str
    names: list[str]


def find_header(head: str, required: Collection[str], known: Collection[str] = ()) -> Header | None:
    """The first line that names all `required` columns. Those and the `known` ones come back spelled as given here."""
    spelling = {name.lower(): name for name in (*known, *required)}
    for number, line in enumerate(head.split("\n", _TITLE_LINES)[:_TITLE_LINES]):
        lowered = line.lower()
        for separator in ",;\t|" if all(name.lower() in lowered for name in required) else "":
            names = [spelling.get(cell.lower(), cell) for cell in (cell.strip(' "') for cell in line.split(separator))]
            if set(required) <= set(names):
                return Header(number, separator, names)
    return None


class _Stream(io.RawIOBase):
    """Blocks of text as the UTF-8 file that pyarrow wants."""

    def __init__(self, blocks: Iterator[str]) -> None:
        self._blocks, self._left = blocks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._left = self._left or memoryview(next(self._blocks, "").encode())
        size = min(len(buffer), len(self._left))
        buffer[:size], self._left = self._left[:size], self._left[size:]
        return size


def read_csv(
    path: Path, required: Collection[str], known: Collection[str] = (), *, texts: Collection[str] = ()
) -> pa.Table:
    """The rows under the header that `find_header` finds, less empty ones. Columns in `texts` are never numbers."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv as arrow_csv

    if not (header := find_header(text.head(path), required, known)):
        raise RocmtrackError(
            f"{path}: has no header line with {', '.join(required)}. Use the file that the tool wrote."
        )

    def skip_if_blank(row: Any) -> str:
        return "error" if row.text.strip(f' "{header.separator}') else "skip"

    try:
        table = arrow_csv.read_csv(
            io.BufferedReader(_Stream(text.text_blocks(path))),
            arrow_csv.ReadOptions(column_names=header.names, skip_rows=header.line + 1, use_threads=False),
            arrow_csv.ParseOptions(delimiter=header.separator, invalid_row_handler=skip_if_blank),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(texts, pa.string()), strings_can_be_null=True),
        )
    except pa.ArrowInvalid as error:
        raise RocmtrackError(f"{path}: is cut short or damaged: {str(error)[:200]}. Copy the file again.") from error
    filled = [pc.is_valid(table[name]) for name in required]
    return table.filter(filled[0] if len(filled) == 1 else pc.or_(*filled[:2]))
