"""From paths to a run: which kind reads them, and with which options."""

import inspect
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rocmtrack.errors import RocmtrackError
from rocmtrack.inputs import text
from rocmtrack.jobs.recording import complete
from rocmtrack.kinds import all_kinds, kind_named
from rocmtrack.kinds.base import Kind
from rocmtrack.machine.described import described_params, describes_machine
from rocmtrack.model import Run

_MOST_FILES = 500_000


def read(
    paths: Sequence[Path], settings: Mapping[str, str] | None = None, kind: str | None = None, **options: Any
) -> Run:
    """One run of all `paths`, logged nowhere. Saved output of rocminfo or an smi tool among them gives the machine.

    With `kind`, that kind gets all paths without being asked whether it knows them.
    """
    settings = settings or {}
    descriptions: list[Path] = []
    by_kind: dict[Kind, list[Path]] = {}
    for path, reader in (found for given in dict.fromkeys(paths) for found in _recognised(given, kind)):
        if reader:
            by_kind.setdefault(reader, []).append(path)
        else:
            descriptions.append(path)
    if is_capture := any(kind.name == "capture" for kind in by_kind):
        from rocmtrack.jobs import gemms  # it loads two kinds, which other inputs do not need

        gemm_logs = gemms.take_logs(by_kind)
    if len(by_kind) > 1:
        examples = " and ".join(f"{files[0]} ({kind.name})" for kind, files in by_kind.items())
        raise RocmtrackError(f"{examples} make no one run. Name the files of one kind.")
    reader, files = next(iter(by_kind.items()), (Kind(), []))
    options = {name: value for name, value in options.items() if value is not None}
    refuse_unknown(options, reader, reader.read)
    logs = files if is_capture else []
    machine = _machine(logs, descriptions)
    run = reader.read(files, {**machine, **settings}, **options) if files else Run("machine")
    if (arch := run.params.get("gpu.arch")) and arch != machine.get("gpu.arch", arch):
        machine = _machine(logs, descriptions, arch)
    if is_capture:
        gemms.add_gemms(run, files, gemm_logs)
    run.params = machine | run.params
    run.log_params({"input.path": os.path.commonpath([path.absolute() for path in paths])})
    return complete(run, settings)


def _machine(logs: Sequence[Path], descriptions: Sequence[Path], arch: str | None = None) -> dict[str, str]:
    """A job's log may begin with rocminfo's output. With `arch`, GPUs that did not do the work lend no facts."""
    found = [described_params(path, arch, is_log=path in logs) for path in [*logs, *descriptions]]
    return {name: str(value) for params in found for name, value in params.items() if value is not None}


def taken_by(method: Callable[..., object], options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the options that the method has as keyword-only arguments."""
    own = [
        name
        for name, parameter in inspect.signature(method).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY
    ]
    return {name: value for name, value in options.items() if name in own}


def refuse_unknown(options: Mapping[str, Any], kind: Kind, *methods: Callable[..., object]) -> None:
    if unknown := options.keys() - {name for method in methods for name in taken_by(method, options)}:
        raise RocmtrackError(
            f"--{min(unknown).replace('_', '-')} does not apply to this {kind.name} run. Leave it out."
        )


def kind_of(path: Path) -> Kind:
    """The kind that would read this path."""
    return next((kind for _, kind in _recognised(path) if kind), Kind())


def _recognised(path: Path, kind: str | None = None) -> list[tuple[Path, Kind | None]]:
    """What there is to read at `path`. A machine's description has no kind."""
    if not path.exists():
        raise RocmtrackError(f"{path}: no such file or folder. Check the path.")
    if not (path.is_file() or path.is_dir()):
        raise RocmtrackError(f"{path}: is a pipe or a device, and inputs are read more than once. Save it to a file.")
    if kind:
        return [(path, kind_named(kind))]
    found = list(_recognise(path)) or [item for file in files_in(path) for item in _recognise(file)]
    if not found:
        head = text.head(path) if path.is_file() else None
        if head and "\0" in head:
            raise RocmtrackError(
                f"{path}: is an archive or another binary file that rocmtrack does not know. Unpack it, or save it as "
                "UTF-8. A single file may stay compressed with gzip, bzip2, xz or zstd."
            )
        state = "holds nothing that rocmtrack knows" if head is None or head.strip() else "is empty"
        formats = "; ".join(kind.reads for kind in all_kinds() if kind.reads)
        raise RocmtrackError(f"{path}: {state}, and has no MIOpen lines. It reads {formats}.")
    return found


def _recognise(path: Path) -> Iterator[tuple[Path, Kind | None]]:
    head = text.head(path) if path.is_file() else ""
    if kind := next((kind for kind in all_kinds() if kind.recognises(path, head)), None):
        yield path, kind
    elif describes_machine(path, head):
        yield path, None


def files_in(folder: Path) -> list[Path]:
    """All files below `folder`, less hidden ones and an MLflow store."""
    files: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "mlruns"]
        files += filter(Path.is_file, (Path(parent, name) for name in names if not name.startswith((".", "mlflow.db"))))
        if len(files) > _MOST_FILES:
            raise RocmtrackError(f"{folder}: holds over {_MOST_FILES:,} files. Name the folder that the tool wrote.")
    return sorted(files)
