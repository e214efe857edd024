"""Readers of what benchmarks print: rocblas-bench, hipblaslt-bench, Tensile's client and PyTorch's TunableOp."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rocmtrack.inputs import text
from rocmtrack.inputs.tables import cells_of
from rocmtrack.kinds.tensile.blas_arguments import gemm_of, options_of
from rocmtrack.kinds.tensile.gemm import UNSTATED, GemmType, batched, kernel_type
from rocmtrack.kinds.tensile.kernels import Kernel, kernel_named
from rocmtrack.kinds.tensile.logic import is_size
from rocmtrack.kinds.tensile.timings import Timing, Timings
from rocmtrack.model import Finding
from rocmtrack.phrases import counted

_BANNER = {
    "rocblas.version": r"rocBLAS version: (\S+)",
    "hipblaslt.version": r"hipBLASLt version: (\S+)",
    "tensile.version": r"Tensile (?:Retune Library )?v(\S+)",
    "gpu.arch": r"Loading \S+-(gfx[\da-f]+)",
}
_DEVICE = re.compile(r"Device ID (\d+) : *(.*?) *(gfx[\da-f]+)\S*[\s,;]+with [^\n]*?SCLK (\d+)")
_SHORT_LAST_NUMBER = re.compile(r"[,;\t|_] *[\d.]{1,6}\Z")  # a whole one has six digits and a point
# mpirun's tag, and the clock of Python's logging. Their commas would shift the columns.
_PREFIX_WITH_COMMA = re.compile(r"^(?:\[\d+,\d+\](?:<std\w+>)?:?|\[?[\d-]+[ T][\d:]{8},\d+\]?)", re.MULTILINE)
_LAUNCH = "Query device success"
_VALIDATORS = {
    "PT_VERSION": "torch.version",
    "ROCM_VERSION": "rocm.version",
    "HIP_VERSION": "hip.version",
    "HIPBLASLT_VERSION": "hipblaslt.version",
    "ROCBLAS_VERSION": "rocblas.version",
    "GCN_ARCH_NAME": "gpu.arch",
}
_TUNED_TYPE = re.compile(r"Float8_e[45]m[23]\w*?(?=_|$)|Float4\w*?_x2|c10::complex<\w+>|[^_]+")
_TUNED_SIZE = re.compile(r"(?i)([ntc]{2})_(\d+)_(\d+)_(\d+)(?:_B_(\d+))?")
_TORCH_TYPES = {
    "half": "f16",
    "bfloat16": "bf16",
    "float": "f32",
    "double": "f64",
    "tf32": "f32",
    "float8_e4m3": "f8",
    "float8_e5m2": "bf8",
    "float4_e2m1fn_x2": "f4",
    "c10::complex<float>": "c32",
    "c10::complex<double>": "c64",
}


def _separator(line: str) -> str:
    return max(",;\t|", key=line.count)


def _positive(cell: str) -> float | None:
    """A spreadsheet may have grouped the digits, or made the point a comma."""
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+\.\d*|[1-9]\d{0,2}(,\d{3}){2,}", cell):
        cell = cell.replace(",", "")
    elif re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        raise ValueError("its comma may group digits or mark decimals")
    number = float(cell.replace(",", "."))
    return number if 0 < number < math.inf else None


def _lines(timings: Timings) -> Iterator[str]:
    block = ""
    for block in text.text_blocks(timings.path):
        yield from _PREFIX_WITH_COMMA.sub("", block).removesuffix("\n").split("\n")
    if _SHORT_LAST_NUMBER.search(block[-20:]) or "--Solution " in block.rpartition("\n")[2]:
        message = f"{timings.path.name} ends without a line end. If it was cut, its last result is wrong."
        timings.findings.append(Finding("cut_short", message))


def _tabled(timings: Timings, is_header: re.Pattern[str]) -> Iterator[tuple[str, dict[str, str] | None]]:
    """Each line, with its cells by name if it is a row under the latest header. Lines of a log lie in between."""
    names: list[str] = []
    separator = ","
    for line in _lines(timings):
        if is_header.search(line):
            separator = _separator(line)
            names = cells_of(line.lower(), separator)
            names[0] = re.split(r"[: ]", names[0])[-1]
        elif names and line.count(separator) > len(names) // 2 and line.strip(f' "{separator}'):
            cells = cells_of(line, separator)
            cells[0] = re.split(r"[: ]", cells[0])[-1]  # past a launcher's prefix
            # Older programs name the CPU's time `us` too, after the GPU's.
            yield line, dict(reversed([*zip(names, cells, strict=False)]))
        else:
            yield line, None


def _banner(path: Path) -> dict[str, object]:
    head = text.head(path)
    params: dict[str, object] = {name: match[1] for name, words in _BANNER.items() if (match := re.search(words, head))}
    used = re.search(r"Target device ID is (\d+)|Using device ID (\d+)", head)
    for number, model, arch, mhz in _DEVICE.findall(head):
        if number == (used[1] or used[2] if used else "0"):
            params |= {"gpu.model": model, "gpu.arch": arch, "gpu.sclk_mhz": mhz}
    return params


def read_bench(path: Path) -> Timings:
    """rocblas-bench and hipblaslt-bench print a header before every row, and their columns vary."""
    timings = Timings(path, "rocblas-bench", params=_banner(path))
    rows, launch, others, describes_last = timings.rows, 0, 0, False
    command = {"precision": UNSTATED}
    for line, row in _tabled(timings, re.compile(r"(?i)(rocblas|hipblaslt)-Gflops")):
        if row is None:
            launch += _LAUNCH in line
            if "rocblas-bench " in line and (options := options_of(line)):  # as a script echoes it
                command = options
            elif describes_last and (fact := re.search(r"--Solution (index|name): *(\w+)", line)):
                changed: dict[str, Any] = (
                    {"solution": fact[2]} if fact[1] == "index" else {"kernel": kernel_named(fact[2])}
                )
                rows[-1] = rows[-1]._replace(**changed)
            continue
        timings.tool = "hipblaslt-bench" if "hipblaslt-gflops" in row else timings.tool
        if arch := re.match(r"gfx\w+", row.get("gcnarchname", "")):  # in a HIPBLASLT_TUNING_FILE
            timings.params |= {"gpu.arch": arch[0], "gpu.cus": row.get("cus")}
        try:
            timing = _benched(row, command)
            others += timing is None
        except (KeyError, ValueError):
            timing = None
            timings.damaged.append(line)
        if describes_last := timing is not None:
            rows.append(timing._replace(launch=launch))
    if others:
        timings.findings.append(Finding("other_functions", f"Left out {counted(others, 'result')} of other functions."))
    return timings


def _benched(row: dict[str, str], command: dict[str, str]) -> Timing | None:
    """Unless asked, rocblas-bench prints neither function nor types. Then they come from its command, if known."""
    is_rocblas = "hipblaslt-gflops" not in row
    rate, time_us = _positive(row["rocblas-gflops" if is_rocblas else "hipblaslt-gflops"]), _positive(row["us"])
    # The first hipblaslt-bench had one type for all four matrices, and printed it as D's.
    arguments = command | row if is_rocblas else {"precision": row.get("d_type", ""), **row}
    if not {"transa", "transb", "m", "n", "k"} <= row.keys() or not (found := gemm_of(arguments, is_rocblas)):
        return None
    gemm, size = found
    if rate and time_us and gemm.input != UNSTATED and not 0.5 < gemm.flop(size) / time_us / 1000 / rate < 2:
        raise ValueError("its rate and its time disagree")
    return Timing(gemm, size, None, time_us, rate if time_us else None, solution=row.get("solution_index"))


def read_client_log(path: Path) -> Timings:
    timings = Timings(path, "Tensile", params=_banner(path))
    for line, row in _tabled(timings, re.compile("problem-progress")):
        if not (row and row.get("operation", "").startswith("Contraction")):
            continue
        try:
            numbers = [int(number) for number in re.findall(r"\d+", row["problem-sizes"])]
            if not ((gemm := kernel_type(row["solution"])) and is_size(numbers) and "empty" in row):
                raise ValueError("not a GEMM, or cut short")
            passed = row["validation"] in ("PASSED", "NO_CHECK")
            time_us = _positive(row["time-us"]) if passed else None
        except (KeyError, ValueError):
            timings.damaged.append(line)
            continue
        size = batched(numbers)
        rate = time_us and gemm.tensile_flop(size) / time_us / 1000
        timings.rows.append(Timing(gemm, size, kernel_named(row["solution"]), time_us, rate))
    return timings


def read_tunable(path: Path) -> Timings:
    """Rows of operation, size, winner and milliseconds. A file of untuned GEMMs has only the first two."""
    timings = Timings(path, "TunableOp", is_table=True)
    for line in _lines(timings):
        name, *cells = cells_of(line, _separator(line.partition("- {")[0]))
        timings.is_table &= bool(re.fullmatch(r"(?i)validator|\w*TunableOp_\S+", name)) or not any([name, *cells])
        if name.lower() == "validator" and len(cells) > 1 and cells[0].upper() in _VALIDATORS:
            timings.params[_VALIDATORS[cells[0].upper()]] = cells[1].partition(":")[0]
        elif "tunableop_" in name.lower():
            try:
                timings.rows.append(_tuned(name, *cells))
            except (IndexError, KeyError, TypeError, ValueError):
                timings.damaged.append(line)
    return timings


def _tuned(operation: str, key: str, winner: str = "", milliseconds: str = "", *_: str) -> Timing:
    if not (shape := _TUNED_SIZE.match(key)):
        raise ValueError("no size")
    names = [name.lower() for name in _TUNED_TYPE.findall(operation.partition("_")[2])[:-1]]
    types = [_TORCH_TYPES[name.removesuffix("uz").removesuffix("fn")] for name in names]
    gemm = GemmType.of(shape[1], types[0], *types[1:3])._replace(**{"compute": "xf32"} if "tf32" in names else {})
    size = (int(shape[2]), int(shape[3]), int(shape[5] or 1), int(shape[4]))
    if not winner or winner.startswith("- {"):
        return Timing(gemm, size, None, None, None)
    time_us = (time_ms := _positive(milliseconds)) and time_ms * 1000
    return Timing(gemm, size, Kernel(winner, winner, {}), time_us, time_us and gemm.flop(size) / time_us / 1000)
