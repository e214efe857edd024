"""Writing so that a kill or a power cut leaves the old state or the new one."""

import contextlib
import os
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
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
