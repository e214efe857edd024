"""A workload's rocBLAS and hipBLASLt calls: having them logged, and adding them to a run."""

import contextlib
import glob
import os
import re
import threading
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path

from rocmtrack.model import Run

_ROCBLAS_PROFILE = 4
_HIPBLASLT_BENCH, _HIPBLASLT_PROFILE = 32, 64
_USERS_LOGS = "gemm-logs.txt"
_POLL_SECONDS = 0.1
_guards: dict[Path, tuple[threading.Thread, threading.Event]] = {}


def logging_variables(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Variables that make both libraries count their calls in memory and write them to `folder` when they exit.

    Where the user has asked a library for such a log, it is left alone, and `logs_in` follows their file.
    rocBLAS aborts when it cannot open its log, so the workload must be able to see `folder`.
    """
    folder = folder.absolute()
    variables: dict[str, str] = {}
    theirs: list[str] = []
    layer = _mask(env.get("ROCBLAS_LAYER"))
    if layer & _ROCBLAS_PROFILE:
        theirs.append(glob.escape(env.get("ROCBLAS_LOG_PROFILE_PATH") or env.get("ROCBLAS_LOG_PATH", "")))
    else:
        log = folder / "rocblas.log"
        variables |= {"ROCBLAS_LAYER": str(layer | _ROCBLAS_PROFILE), "ROCBLAS_LOG_PROFILE_PATH": str(log)}
        _guard(log)
    mask = _mask(env.get("HIPBLASLT_LOG_MASK"))
    if "HIPBLASLT_LOG_LEVEL" in env:
        pass  # with a level, hipBLASLt ignores the mask
    elif not mask:
        variables |= {"HIPBLASLT_LOG_MASK": str(_HIPBLASLT_PROFILE), "HIPBLASLT_LOG_FILE": f"{folder}/hipblaslt-%i.log"}
    elif mask & (_HIPBLASLT_BENCH | _HIPBLASLT_PROFILE):
        theirs.append(glob.escape(env.get("HIPBLASLT_LOG_FILE", "")).replace("%i", "[0-9]*", 1))
    if patterns := [os.path.join(glob.escape(os.getcwd()), pattern) for pattern in theirs if pattern]:
        (folder / _USERS_LOGS).write_bytes(os.fsencode("\n".join(patterns)))
    return variables


def _mask(value: str | None) -> int:
    """As C's strtol reads it."""
    digits = re.match(r"\s*(0[xX][\da-fA-F]+|0[0-7]*|\d+)", value or "")
    return int(re.sub(r"^0(?=\d)", "0o", digits[1]), 0) if digits else 0


def _guard(log: Path) -> None:
    """Each new rocBLAS handle empties the log, and would wipe what an earlier process counted. So a log is moved
    aside as soon as it appears; whoever has it open goes on appending to it there."""
    stopped = threading.Event()

    def move_aside() -> None:
        for number in count():
            if stopped.wait(_POLL_SECONDS) or not log.parent.exists():
                return
            with contextlib.suppress(OSError):
                log.rename(log.with_stem(f"{log.stem}-{number}"))

    if log.parent not in _guards:
        _guards[log.parent] = threading.Thread(target=move_aside, daemon=True), stopped
        _guards[log.parent][0].start()


def logs_in(folder: Path) -> list[Path]:
    """Once the workload has ended: the logs that hold something, the user's own included if it wrote them."""
    if guard := _guards.pop(folder.absolute(), None):
        guard[1].set()
        guard[0].join()
    logs = [*folder.glob("rocblas*.log"), *folder.glob("hipblaslt-*.log")]
    if (listing := folder / _USERS_LOGS).exists():
        named = (Path(name) for pattern in os.fsdecode(listing.read_bytes()).split("\n") for name in glob.glob(pattern))
        logs += [log for log in named if log.is_file() and log.stat().st_mtime >= listing.stat().st_mtime]
    return sorted({log for log in logs if log.stat().st_size})


def add_gemm_calls(run: Run, logs: Sequence[Path]) -> None:
    """Append a case for each GEMM in the logs, and add a SizeFile for each problem type. Other lines are ignored."""
    if logs:
        from rocmtrack.kinds.tensile.call_log import add_calls

        add_calls(run, logs)
