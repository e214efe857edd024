"""GEMM cases from rocBLAS's and hipBLASLt's logs: a bench command for each call, or a profile with counts."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from rocmtrack.errors import RocmtrackError
from rocmtrack.inputs.text import text_blocks
from rocmtrack.kinds.tensile.blas_arguments import gemm_of, options_of
from rocmtrack.kinds.tensile.cases import gemm_columns
from rocmtrack.kinds.tensile.gemm import GemmType, Size, parse_case
from rocmtrack.kinds.tensile.sizes import size_file
from rocmtrack.model import Excerpt, Run, case_table
from rocmtrack.phrases import counted

LEADING = ("ldd", "ldc", "lda", "ldb")

_MOST_HELD_RECORDS = 50_000
# Each leaves a launcher's prefix behind, and is looked for only where its sign is.
_RECORDS = {
    "rocblas-": re.compile(r"rocblas-bench[ \t.].*"),
    "hipblaslt-": re.compile(r"hipblaslt-bench[ \t.].*"),
    "{": re.compile(r"- \{ ?\w*function:.*"),
}
_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_FIELD = re.compile(r"""(\w+): *["']?([^,}"'\s]+)""")
# A command that ends in a size, or lacks an option that the libraries print after the sizes.
_MAY_BE_CUT = re.compile(
    r"-(?:[mnk]|batch\w*)\s*\d*$|-bench(?!.*--ldc)|_batched(?!.*--batch)|(?:lt-bench|_ex )(?!.*--compute_type)"
)


class Call(NamedTuple):
    gemm: GemmType
    size: Size
    library: str
    is_profile: bool


def _parse(record: str) -> tuple[Call | None, int]:
    """The call, unless it is of another function, and how often it was made."""
    is_profile, is_rocblas = record.startswith("- {"), "rocblas" in record[:12]
    arguments = dict(_FIELD.findall(record)) if is_profile else options_of(record)
    if is_profile and "}" not in record:
        raise ValueError("cut short")
    found = gemm_of(arguments, is_rocblas)
    calls = int(arguments.get("call_count", 1))
    if not 0 <= calls < 1 << 48:
        raise ValueError("not a count")
    return found and Call(*found, "rocBLAS" if is_rocblas else "hipBLASLt", is_profile), calls


def _records(block: str) -> list[str]:
    block = _COMMENT.sub("", block) if "#" in block else block
    block = block.replace("\\\n", " ") if "\\" in block else block
    return [record for sign, pattern in _RECORDS.items() if sign in block for record in pattern.findall(block)]


def _only_calls(block: str) -> str:
    return "".join(record + "\n" for record in _records(block))


def _counted_records(run: Run, log: Path) -> Iterator[tuple[str, int]]:
    """A workload repeats a few calls, so equal lines are counted before they are parsed."""
    records: Counter[str] = Counter()
    block = ""
    for block in text_blocks(log):
        records.update(_records(block))
        if len(records) > _MOST_HELD_RECORDS:
            yield from records.items()
            records.clear()
    yield from records.items()
    last_line = block.rpartition("\n")[2]
    if "-bench" in last_line and _MAY_BE_CUT.search(last_line[-4000:]):
        run.find("cut_short", f"{log.name} ends in a command without a line end. If it was cut, its size may be wrong.")


def add_calls(run: Run, logs: Sequence[Path]) -> None:
    counts: Counter[Call] = Counter()
    others, damaged, first_damaged = 0, 0, ""
    for number, log in enumerate(logs, 1):
        record = ""
        for record, times in _counted_records(run, log):
            try:
                call, calls = _parse(record)
            except ValueError:
                damaged, first_damaged = damaged + times, first_damaged or f"{log.name}: {record[:120]}"
                continue
            if call:
                counts[call] += times * calls
            else:
                others += times * calls
        if record:
            run.files["gemm.log" if len(logs) == 1 else f"gemm-{number}.log"] = Excerpt(log, _only_calls)
    if damaged:
        skipped = counted(damaged, "damaged or cut GEMM line")
        run.find("skipped_gemm_lines", f"Skipped {skipped}. The first, in {first_damaged}")
    if counts:
        _add_cases(run, counts)
    run.log_metrics({"calls/other_blas": others or None})


def _add_cases(run: Run, counts: Counter[Call]) -> None:
    by_case: defaultdict[tuple[GemmType, Size], Counter[Call]] = defaultdict(Counter)
    for call, calls in counts.items():
        by_case[call.gemm, call.size[:4]][call] = calls
    rows = []
    by_type: defaultdict[GemmType, dict[Size, int]] = defaultdict(dict)
    for (gemm, _), variants in by_case.items():
        forms: Counter[tuple[str, bool]] = Counter()
        for call, calls in variants.items():
            forms[call.library, call.is_profile] += calls
        # With both of its logs switched on, a library reports each call twice.
        libraries = sorted({library for library, _ in forms})
        calls = sum(max(forms[library, False], forms[library, True]) for library in libraries)
        size = variants.most_common(1)[0][0].size
        by_type[gemm][size] = calls
        leading = dict(zip(LEADING, size[4:], strict=True))
        rows.append({**gemm_columns(gemm, size), "calls": calls, "library": "+".join(libraries), **leading})
    added = case_table(rows).astype(dict.fromkeys(LEADING, "Int64"))
    added = added.iloc[(-added["flop"] * added["calls"].astype("float64")).argsort(kind="stable")]
    run.cases = pd.concat([run.cases, added], ignore_index=True) if len(run.cases) else added.reset_index(drop=True)
    for gemm, sizes in by_type.items():
        run.files[f"sizes/{re.sub(r'[ /*]', '_', str(gemm))}.yaml"] = size_file(gemm, sizes).encode()
    run.log_metrics({"cases/gemm": len(rows), "calls/gemm": added["calls"].sum()})


def called_sizes(run: Run, gemm: GemmType, is_batched: bool) -> dict[Size, int]:
    """The run's sizes of one problem type, with their calls: 0 where they were not counted."""
    sizes: dict[Size, int] = {}
    types: Counter[GemmType] = Counter()
    counts = run.cases.reindex(columns=["calls", *LEADING]).fillna(0).astype("int64").to_numpy().tolist()
    for parsed, (calls, *leading) in zip(map(parse_case, run.cases["case"]), counts, strict=True):
        if parsed and min(parsed[1]) > 0:
            types[parsed[0]] += 1
            if parsed[0] == gemm and (is_batched or parsed[1][2] == 1):
                sizes[gemm.with_leading((*parsed[1], *leading))] = calls
    if not sizes:
        held = ", ".join(f"{other} ({counted(count, 'size')})" for other, count in types.most_common(8))
        way_out = f"It has {held}: take a logic file of one of these" if held else "Capture a workload that makes some"
        raise RocmtrackError(f"{run.name or 'The run'} has no GEMM of the logic file's type, {gemm}. {way_out}.")
    return sizes
