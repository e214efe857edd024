"""Readers of what benchmarks print: rocblas-bench, hipblaslt-bench, Tensile's client and PyTorch's TunableOp."""

import csv
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rocmtrack.errors import RocmtrackError
from rocmtrack.inputs import text
from rocmtrack.kinds.tensile import units
from rocmtrack.kinds.tensile.blas_arguments import gemm_of
from rocmtrack.kinds.tensile.gemm import GemmType, Size, batched, kernel_type
from rocmtrack.kinds.tensile.kernels import Kernel, kernel_named, kernel_of
from rocmtrack.kinds.tensile.logic import is_size
from rocmtrack.kinds.tensile.results import Benchmarked, Results, read_benchmarked, read_results

_BANNER = {
    "rocblas.version": r"rocBLAS version: (\S+)",
    "hipblaslt.version": r"hipBLASLt version: (\S+)",
    "tensile.version": r"Tensile (?:Retune Library )?v(\S+)",
    "gpu.arch": r"Loading \S+-(gfx[\da-f]+)",
}
_DEVICE = re.compile(r"Device ID (\d+) : *(.*?) *(gfx[\da-f]+)\S*[\s,;]+with [^\n]*?SCLK (\d+)")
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


class Timing(NamedTuple):
    """One result. Without `rate` it failed."""

    gemm: GemmType
    size: Size
    kernel: Kernel | None
    time_us: float | None
    rate: float | None  # as the tool gave it
    unit: str = units.GFLOPS
    launch: int = 0
    solution: str | None = None  # the tool's own index, which holds only for one build


@dataclass
class Timings:
    path: Path
    tool: str
    rows: list[Timing] = field(default_factory=list)
    params: dict[str, object] = field(default_factory=dict)
    damaged: list[str] = field(default_factory=list)
    is_table: bool = False  # a log may hold a job's own output too, and so is not uploaded


def _cells(line: str, separator: str) -> list[str]:
    """Quotes are rare, and the csv module is slow for a line at a time."""
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True)) if '"' in line else None
    except csv.Error:
        cells = None
    return [cell.strip() for cell in cells or line.split(separator)]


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


def _tabled(timings: Timings, is_header: re.Pattern[str]) -> Iterator[tuple[str, dict[str, str] | None]]:
    """Each line, with its cells by name if it is a row under the latest header. Lines of a log lie in between."""
    names: list[str] = []
    separator = ","
    for line in text.lines(timings.path):
        if is_header.search(line):
            separator = _separator(line)
            names = _cells(line.lower(), separator)
            names[0] = re.split(r"[: ]", names[0])[-1]
        elif names and line.count(separator) > len(names) // 2 and line.strip(f' "{separator}'):
            cells = _cells(line, separator)
            cells[0] = re.split(r"[: ]", cells[0])[-1]  # past a launcher's prefix
            yield line, dict(zip(names, cells, strict=False))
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
    rows, launch, describes_last = timings.rows, 0, False
    for line, row in _tabled(timings, re.compile(r"(?i)(rocblas|hipblaslt)-Gflops")):
        if row is None:
            launch += _LAUNCH in line
            if describes_last and (fact := re.search(r"--Solution (index|name): *(\w+)", line)):
                known = {"solution": fact[2]} if fact[1] == "index" else {"kernel": kernel_named(fact[2])}
                rows[-1] = rows[-1]._replace(**known)
            continue
        describes_last = False
        is_rocblas = "hipblaslt-gflops" not in row
        try:
            rate, time_us = _positive(row["rocblas-gflops" if is_rocblas else "hipblaslt-gflops"]), _positive(row["us"])
            if is_rocblas and not ("a_type" in row and "function" in row):
                raise RocmtrackError(
                    f"{path}: its rows name no function or data type. Run rocblas-bench with --log_function_name "
                    "--log_datatype."
                )
            if not (found := gemm_of(row, is_rocblas)):
                continue
            if rate and time_us and not 0.5 < found[0].flop(found[1]) / time_us / 1000 / rate < 2:
                raise ValueError("its rate and its time disagree")
        except (KeyError, ValueError):
            timings.damaged.append(line)
            continue
        timings.tool = "rocblas-bench" if is_rocblas else "hipblaslt-bench"
        rows.append(Timing(*found, None, time_us, rate if time_us else None, launch=launch))
        describes_last = True
    return timings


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
    for line in text.lines(path):
        name, *cells = _cells(line, _separator(line.partition("- {")[0]))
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


def read_results_csv(path: Path) -> Timings:
    """The YAML beside the CSV, if there is one, gives the solutions' parameters."""
    results = read_results(path)
    twins = (twin for twin in (path.with_suffix(".yaml"), path.with_name("solutions.yaml")) if twin != path)
    twin = next((read_benchmarked(twin) for twin in twins if twin.is_file()), None)
    return results_timings(results, twin if twin and twin.fits(results) else None)


def results_timings(results: Results, twin: Benchmarked | None) -> Timings:
    """Each size's winner: the first of its largest cells."""
    if not (gemm := twin.type if twin else kernel_type(results.names[0])):
        raise RocmtrackError(f"{results.path}: its columns name no problem type. Put Tensile's YAML of it beside it.")
    timings = Timings(results.path, "Tensile", is_table=True)
    timings.params = {"tensile.version": twin and twin.version}
    timings.damaged = ["its last row"] * results.unfinished_rows
    winners = results.rates.argmax(axis=1).tolist()
    kernels = {n: kernel_of(twin.solutions[n]) if twin else kernel_named(results.names[n]) for n in set(winners)}
    for size, winner, rate in zip(results.sizes, winners, results.rates.max(axis=1).tolist(), strict=True):
        if rate > 0:
            time_us = gemm.tensile_flop(size) / rate / 1000 if results.unit == units.GFLOPS else None
            timings.rows.append(Timing(gemm, size, kernels[winner], time_us, rate, results.unit, solution=str(winner)))
        else:
            timings.rows.append(Timing(gemm, size, None, None, None))
    return timings


READERS = {"results": read_results_csv, "client": read_client_log, "bench": read_bench, "tunable": read_tunable}
