"""A running job's folder: the tool's files, a lock, and a note of what is known in case the process is killed."""

import contextlib
import json
import platform
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from rocmtrack.tracking import disk

JOB_FILE = ".job.json"  # hidden, so that no reader takes it for a tool's file
_LOCK_FILE = "job.lock"
_SAVED_FILE = "job.saved"
_BEAT_SECONDS = 60
_DEAD_SECONDS = 5 * _BEAT_SECONDS


class WorkFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = FileLock(path / _LOCK_FILE, thread_local=False)
        self._note: dict[str, Any] = {}
        self._noting = threading.Lock()
        self._over = threading.Event()

    def open(self, note: dict[str, Any]) -> None:
        self.path.mkdir(parents=True)
        self._lock.acquire()
        self._note = {"format": 1, "host": platform.node(), **note}
        self._write()
        threading.Thread(target=self._beat, daemon=True).start()

    def note(self, **facts: Any) -> None:
        """A full disk must not stop the workload, and is reported when the run is saved."""
        with self._noting, contextlib.suppress(OSError):
            self._note |= facts
            if not self._over.is_set():
                self._write()

    def _write(self) -> None:
        disk.write_whole(self.path / JOB_FILE, json.dumps(self._note | {"seen": time.time()}))

    def _beat(self) -> None:
        """Another machine that shares this disk may not see the lock."""
        while not self._over.wait(_BEAT_SECONDS):
            self.note()

    def mark_saved(self) -> None:
        with self._noting, contextlib.suppress(FileNotFoundError):
            self._over.set()
            (self.path / JOB_FILE).rename(self.path / _SAVED_FILE)

    def close(self, keep: bool) -> None:
        with self._noting:
            self._over.set()
        self._lock.release()
        if not keep or self.is_saved:
            disk.discard(self.path)

    @property
    def is_saved(self) -> bool:
        return (self.path / _SAVED_FILE).exists()

    def files(self) -> list[Path]:
        """The tool's files that hold anything."""
        ours = (JOB_FILE, _LOCK_FILE, _SAVED_FILE, f".{JOB_FILE}.draft")
        return [
            file for file in self.path.rglob("*") if file.is_file() and file.name not in ours and file.stat().st_size
        ]

    @contextlib.contextmanager
    def claimed(self) -> Iterator[bool]:
        """Yield whether no process holds the folder, and hold it meanwhile."""
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            yield False
            return
        try:
            yield True
        finally:
            self._lock.release()

    def has_writer(self) -> bool:
        """Whether a tool that was told to write here has outlived the job, as a capture's relay does."""
        for command_line in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                if f"{self.path}/".encode() in command_line.read_bytes().replace(b"\0", b"/"):
                    return True
        return False


def may_be_running(note: dict[str, Any]) -> bool:
    """On another machine, where only its heartbeat tells."""
    return bool(note["host"] != platform.node() and "error" not in note and time.time() - note["seen"] < _DEAD_SECONDS)


def work_folders(root: Path) -> list[WorkFolder]:
    notes = [file for name in (JOB_FILE, _SAVED_FILE) for file in root.glob(f"[!.]*/{name}")]
    return [WorkFolder(file.parent) for file in sorted(notes)]
