"""A capture's GEMM calls. MIOpen's kind and Tensile's do not know each other, so they meet here."""

from collections.abc import Sequence
from pathlib import Path

from rocmtrack.kinds import kind_named
from rocmtrack.kinds.base import Kind
from rocmtrack.kinds.miopen.log_lines import BLAS_LINES
from rocmtrack.kinds.tensile import calls
from rocmtrack.model import Run


def take_logs(by_kind: dict[Kind, list[Path]]) -> list[Path]:
    """Beside a MIOpen log, the logs of rocBLAS and hipBLASLt belong to its capture."""
    others = by_kind.get(kind_named("retune"), [])
    if others and all(map(calls.is_log, others)):
        return by_kind.pop(kind_named("retune"))
    return []


def add_gemms(run: Run, miopen_logs: Sequence[Path], gemm_logs: Sequence[Path] = ()) -> None:
    mixed = miopen_logs if run.params.pop(BLAS_LINES, None) else ()
    calls.add_gemm_calls(run, [*mixed, *gemm_logs])
    if "cases/gemm" in run.metrics:  # a transformer has no convolutions, and that is no fault
        run.findings = [finding for finding in run.findings if finding.code not in ("no_miopen_lines", "no_cases")]
