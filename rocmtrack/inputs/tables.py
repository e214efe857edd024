"""CSV as a tool wrote it or as a spreadsheet saved it again."""

from __future__ import annotations

import csv
import math
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rocmtrack.errors import RocmtrackError
from rocmtrack.inputs import text

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa

_TITLE_LINES = 20
_BATCH_CHARACTERS = 16 << 20
_MISSING = ["", "NA", "N/A", "n/a", "#N/A"]
_TOTAL = re.compile(r'"?(?:Grand )?(?:Total|TOTAL)s?"?[,;\t|]')
_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)$"


@dataclass
class Header:
    line: int  # from 0
    separator: str
    names: list[str]


def find_header(head: str, required: Collection[str], known: Collection[str] = ()) -> Header | None:
    """The first line that names all `required` columns. Those and the `known` ones come back spelled as given here."""
    for number, line in enumerate(head.split("\n", _TITLE_LINES)[:_TITLE_LINES]):
        lowered = line.lower()
        if all(name.lower() in lowered for name in required):
            spelling = {name.lower(): name for name in (*known, *required)}
            for separator in sorted(",;\t|", key=line.count, reverse=True):
                names = [spelling.get(cell.lower(), cell) for cell in cells_of(line, separator)]
                if set(required) <= set(names):
                    return Header(number, separator, names)
    return None


def read_csv(path: Path, required: Collection[str], known: Collection[str] = (), **options: Any) -> pa.Table:
    """All of `csv_batches`, which has the options, as one table."""
    import pyarrow as pa

    batches = list(csv_batches(path, required, known, **options))
    worded = {field.name for batch in batches for field in batch.schema if field.type == pa.string()}
    if len(batches) > 1 and worded - set(options.get("texts", ())):  # a word in one batch makes text of all
        options |= {"texts": worded, "on_cut": options.get("on_cut") and (lambda _told_already: None)}
        batches = list(csv_batches(path, required, known, **options))
    return pa.concat_tables(batches, promote_options="permissive")


def csv_batches(
    path: Path,
    required: Collection[str],
    known: Collection[str] = (),
    *,
    texts: Collection[str] = (),
    keep: Callable[[str], bool] | None = None,
    on_cut: Callable[[str], None] | None = None,
    on_doubt: Callable[[str], None] | None = None,
    mend: Callable[[str], str] = str,
) -> Iterator[pa.Table]:
    """The rows under the header that `find_header` finds, less empty ones and a last one of totals.

    They come in flat memory, as one table or more, each with column types of its own.
    Cells are trimmed and blank ones are null. A column is int64 or float64 when all its cells are numbers, with
    decimal commas or grouped digits or not; other columns, and those in `texts`, are strings.
    `keep` chooses the further columns to read, by name. Of two columns with one name, the first is read.
    A last line with too few cells is an error, unless `on_cut` is given: then it is left out, and `on_cut` is told so.
    `on_doubt` is told when the last line has all its cells, and may have lost some digits of the last.
    `mend` corrects blocks of whole lines before they are parsed, for a tool that writes faulty CSV.
    """
    head = mend("".join(islice(text.text_blocks(path), 2)))  # whole lines, however wide
    if not (header := find_header(head, required, known)):
        raise RocmtrackError(
            f"{path}: has no header line with {', '.join(required)}. Use the file that the tool wrote."
        )
    parser = _Parser(path, head, header, required, texts, keep)
    for batch in map(mend, _batches(path, header.line + 1)):
        whole, _, last = batch.rpartition("\n")
        if not parser.is_blank(last) and len(cells_of(last, header.separator)) < len(parser.names):
            if not on_cut:
                raise RocmtrackError(f"{path}: its last line is cut short. Copy the file again, or delete that line.")
            on_cut(f"The last line of {path.name} is cut short, and was left out.")
            batch = whole
        elif on_doubt and parser.may_end_inside_a_number(batch):
            on_doubt(f"{path.name} ends in a number without a line end. If it was cut, its last value is too low.")
        yield parser.parse(parser.without_total(batch))


def numbers(table: pa.Table, name: str, path: Path) -> np.ndarray:
    """A column as int64, or as float64 with NaN for blanks. A cell that is no number is an error that quotes it."""
    import pyarrow as pa
    import pyarrow.compute as pc

    column = table[name]
    if column.type == pa.string():
        for word in column.filter(pc.invert(pc.match_substring_regex(column, _NUMBER))).slice(0, 1).to_pylist():
            raise RocmtrackError(f"{path}: the column {name} holds {word[:40]!r}, which is no number. Correct it.")
    values: np.ndarray = (column if column.type == pa.int64() else column.cast(pa.float64())).to_numpy()
    return values


def cells_of(line: str, separator: str) -> list[str]:
    """Quotes are rare, and the csv module is slow for a line at a time."""
    try:
        quoted = next(csv.reader([line], delimiter=separator, skipinitialspace=True)) if '"' in line else None
    except csv.Error:  # a cell past the module's limit of size
        quoted = None
    return [cell.strip() for cell in quoted or line.split(separator)]


def _batches(path: Path, skipped_lines: int) -> Iterator[str]:
    blocks, size = list[str](), 0
    for block in text.text_blocks(path):
        while skipped_lines and block:
            block, skipped_lines = block.partition("\n")[2], skipped_lines - 1
        if size > _BATCH_CHARACTERS:
            yield "".join(blocks)
            blocks, size = [], 0
        blocks.append(block)
        size += len(block)
    yield "".join(blocks)


def _grouped(mark: str, point: str) -> str:
    return rf"^[-+]?[1-9]\d{{0,2}}([{mark} '{chr(0x202F)}]\d{{3}})+([{point}]\d*)?$"


def _decimal_mark(rows: list[list[str]], separator: str) -> str:
    """`1,234` alone could be either. A spreadsheet takes to semicolons when the comma is its decimal mark."""
    commas = [cell for row in rows for cell in row if "," in cell and re.fullmatch(r"[-+]?[\d.\s]+,[\dEe+-]+", cell)]
    if not all(re.match(_grouped(",", "."), cell) for cell in commas):
        return ","
    points = any(re.fullmatch(r"[-+]?[\d,]+\.\d+", cell) for row in rows for cell in row) if commas else True
    return "," if separator == ";" and not points else "."


class _Parser:
    """Parses batches of rows, in the manner that the start of the file shows."""

    def __init__(
        self,
        path: Path,
        head: str,
        header: Header,
        required: Collection[str],
        texts: Collection[str],
        keep: Callable[[str], bool] | None,
    ) -> None:
        self.path, self.separator, self.required, self.texts = path, header.separator, list(required), set(texts)
        lines = [line for line in head.split("\n", 300)[header.line + 1 : 300] if not self.is_blank(line)]
        with_commas = self.separator != "," or any(re.search(r'"[-\d.\s]+,\d', line) for line in lines)
        self.decimal = _decimal_mark([cells_of(line, self.separator) for line in lines if with_commas], self.separator)
        unquoted = (re.sub(r'"[^"]*"', '"', line) for line in lines)
        self.padded_quotes = any(f'{self.separator} "' in line for line in unquoted)
        # Some tools end each row with a separator, and the header without, or the other way round.
        names, first = list(header.names), cells_of(lines[0], self.separator) if lines else header.names
        if not any(max(names, first, key=len)[min(len(names), len(first)) :]):
            names = (names + [""] * len(first))[: len(first)]
        places = {name: place for place, name in reversed(list(enumerate(names)))}
        self.names = [name if name and places[name] == place else f"\0{place}" for place, name in enumerate(names)]
        self.kept = [name for name in self.names if name[0] != "\0" and (not keep or name in required or keep(name))]

    def is_blank(self, line: str) -> bool:
        return not line.strip(f' \t"`\x1a{self.separator}')

    def may_end_inside_a_number(self, batch: str) -> bool:
        """Tools end their last line and some editors do not, so only a number as long as those above it is whole."""
        *above, last = (line.rpartition(self.separator)[2].strip() for line in batch[-100_000:].split("\n"))
        is_number = re.fullmatch(r"[\d.,eE+-]+", last) and self.names[-1] in self.kept
        return bool(is_number) and len(last) < max(map(len, above), default=math.inf)

    def without_total(self, batch: str) -> str:
        """A spreadsheet's last row of sums would count everything twice."""
        start = batch.rfind("\n", 0, len(batch.rstrip(f"\n {self.separator}"))) + 1
        return batch[:start] if _TOTAL.match(batch, start) else batch

    def parse(self, batch: str) -> pa.Table:
        import pyarrow as pa
        import pyarrow.compute as pc

        table = self._split(re.sub(f'(?<=[{self.separator}]) +"', '"', batch) if self.padded_quotes else batch)
        columns = dict(zip(self.kept, table.columns, strict=True))
        worded = [name for name, column in columns.items() if column.type not in (pa.int64(), pa.float64(), pa.null())]
        for name in worded:
            trimmed = pc.utf8_trim_whitespace(columns[name].cast(pa.string()))
            columns[name] = pc.if_else(pc.is_in(trimmed, pa.array(_MISSING)), None, trimmed)
        wanted = reduce(pc.or_, (pc.is_valid(columns[name]) for name in self.required or self.kept))
        if self.required and self.required[0] in worded:  # files that were joined with `cat` repeat their header
            repeated = pc.equal(columns[self.required[0]], self.required[0]).fill_null(False)
            wanted = pc.and_not(wanted, repeated)
        if not pc.all(wanted).as_py():
            columns = {name: column.filter(wanted) for name, column in columns.items()}
        return pa.table(columns | {name: self._typed(columns[name]) for name in worded if name not in self.texts})

    def _split(self, batch: str) -> pa.Table:
        import pyarrow as pa
        from pyarrow import csv as arrow_csv

        bad_rows = []

        def skip_if_blank(row: Any) -> str:
            bad_rows.append(row)
            return "skip" if self.is_blank(row.text) or row.text.startswith("#") else "error"

        data = batch.encode(errors="replace") or b"\n"
        try:
            return arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(column_names=self.names, use_threads=False, block_size=len(data) + 1),
                arrow_csv.ParseOptions(delimiter=self.separator, invalid_row_handler=skip_if_blank),
                arrow_csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(self.texts, pa.string()),
                    include_columns=self.kept,
                    null_values=_MISSING,
                    true_values=[],
                    false_values=[],
                    decimal_point=self.decimal,
                ),
            )
        except pa.ArrowInvalid as error:
            row = bad_rows[-1] if bad_rows else None
            cause = row and f"the row {row.text[:60]!r} has {row.actual_columns} cells, not {row.expected_columns}"
            raise RocmtrackError(
                f"{self.path}: is cut short or damaged: {cause or str(error)[:200]}. Copy the file again."
            ) from error

    def _typed(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        """A column of text as numbers, if that is what all its cells are."""
        import pyarrow as pa
        import pyarrow.compute as pc

        if any(re.match(r"(?i)(?!nan$|inf$)[a-z_]", cell or "") for cell in column[:1].to_pylist()):
            return column
        is_grouped = pc.match_substring_regex(column, _grouped(",."[self.decimal == ","], self.decimal))
        plain = pc.if_else(is_grouped, pc.replace_substring_regex(column, rf"[^-\d{self.decimal}]", ""), column)
        plain = pc.replace_substring(plain, self.decimal, ".")
        for pattern, number_type in ((r"^-?\d{1,18}$", pa.int64()), (_NUMBER, pa.float64())):
            if pc.all(pc.match_substring_regex(plain, pattern), min_count=0).as_py():
                return plain.cast(number_type)
        return column
