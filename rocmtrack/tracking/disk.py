"""Writing so that a kill or a power cut leaves the old state or the new one."""

import atexit
import contextlib
import os
import shutil
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

GONE = ".gone-"
_FLUSHING_THREADS = 16  # flushes that wait together share one commit of the file system's journal


def flush(path: Path) -> None:
    """Windows cannot flush a folder, nor a file that is open for reading."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def flush_trees(*folders: Path) -> None:
    with ThreadPoolExecutor(_FLUSHING_THREADS) as pool:
        list(pool.map(flush, [path for folder in folders for path in (*folder.rglob("*"), folder)]))


def write_whole(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.draft")
    try:
        draft.write_text(text)
        flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def discard(folder: Path) -> None:
    """Renamed first, so that a half-removed folder is never taken for a run. That needs no free space."""
    with contextlib.suppress(FileNotFoundError):
        shutil.rmtree(folder.rename(folder.with_name(GONE + uuid.uuid4().hex)), ignore_errors=True)


@cache
def _scratch_root() -> str:
    folder = tempfile.mkdtemp(prefix="rocmtrack-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def scratch() -> Path:
    """A new folder that lasts as long as this process, for the files of runs that are read lazily."""
    return Path(tempfile.mkdtemp(dir=_scratch_root()))
