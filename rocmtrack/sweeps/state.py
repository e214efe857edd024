"""What a sweep's folder knows of its cells: which have a good run, and which are still at work."""

from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock, Timeout

from rocmtrack.progress import say

SWEEP_TAG = "rocmtrack.sweep"
CELL_TAG = "rocmtrack.cell"
DONE = "done"
LOCK = "running.lock"


def forget(home: Path, tags: Mapping[str, str]) -> None:
    """The run with these tags was deleted. If it was a cell's, that is missing again."""
    sweep, cell = tags.get(SWEEP_TAG, ""), tags.get(CELL_TAG, "")
    if sweep.isalnum() and cell.isalnum():
        (home / "sweeps" / sweep / cell / DONE).unlink(missing_ok=True)


def wait_for_cells(folder: Path) -> None:
    """Cells outlive a sweep that was killed. Others beside them would spoil the times of both."""
    for lock in map(FileLock, folder.glob(f"*/{LOCK}")):
        try:
            lock.acquire(blocking=False)
        except Timeout:
            say("A cell of a killed sweep is still running. Waiting for it.")
            lock.acquire()
        lock.release()
