"""Telling the formats of this kind apart by how a file starts."""

import re
from pathlib import Path

from rocmtrack.inputs import tables, text

SIZE_COLUMNS = ("SizeI", "SizeJ", "SizeK")

_YAML_START = r"\A(?:[ \t]*(?:#.*|---|%.*)?\n){0,200}"
_VERSION = r"- \{?\s*MinimumRequiredVersion"
_CELL_END = r'"?[ ]*[,;\t|][ ]*"?'
_HEADS = {
    "solutions": rf"{_YAML_START}{_VERSION}.*\n+- ProblemSizes",
    "logic": rf"""{_YAML_START}(?:{_VERSION}|\[\s*\{{\s*"MinimumRequiredVersion"|(?:\{{\s*)?"?"""
    r"(?:MinimumRequiredVersion\W.*\s+\"?ScheduleName|ArchitectureName\W))",
    "sizes": rf"{_YAML_START}(?:ProblemSizes:\s+)?[ \t]*- +\{{?(?i:Exact|Range|MinStride) ?:",
}
# These may follow any amount of other output. Each has a piece of plain text, to look for first.
_LINES = {
    "client": ("problem-progress", rf"problem-progress{_CELL_END}solution-progress"),
    "bench": ("-gflops", rf"(?i)(?:rocblas|hipblaslt)-Gflops{_CELL_END}"),
    "tunable": ("tunableop_", rf"(?i)Gemm\w{{0,30}}TunableOp_[\w:<>]{{1,200}}{_CELL_END}[ntc][ntc]_\d"),
    "calls": ("-bench", r"(?:rocblas|hipblaslt)-bench[ \t.](?:(?!blas(?:lt)?-bench[ \t]).)*?\s(?:-m|--sizem)[ =]+\d"),
    "profile": ("function:", r"- \{ ?(?:rocblas_function:|function: \W?matmul)"),
}
_MIOPEN_LINE = re.compile(r"MIOpen(?:\(\w+\))?: |MIOpenDriver \w|MIOpen Error")


def format_of(path: Path, head: str) -> str | None:
    """`results`, or a key of `_HEADS` or `_LINES`. A log with MIOpen's lines is a capture, whatever else it holds."""
    if not head or "\0" in head[:100]:
        return None
    if name := next((name for name, pattern in _HEADS.items() if re.match(pattern, head)), None):
        return name
    if tables.find_header(head, SIZE_COLUMNS):
        return "results"
    if "miopenConvolution" in head:  # a find-db has no line that would end the search
        return None
    found: set[str] = set()
    for block in text.text_blocks(path):
        if "MIOpen" in block and _MIOPEN_LINE.search(block):
            return None
        if not found:
            lowered = block.lower()
            found |= {name for name, (hint, pattern) in _LINES.items() if hint in lowered and re.search(pattern, block)}
    return next((name for name in _LINES if name in found), None)


def is_output_tree(folder: Path) -> bool:
    """What a retune, or an ordinary tuning run, leaves in its output path."""
    marks = ("Data/benchmark.csv", "Data/benchmark.yaml", "benchmark/source/ClientParameters.ini")
    return any((folder / mark).is_file() for mark in marks) or any(folder.glob("2_BenchmarkData/*.csv"))
