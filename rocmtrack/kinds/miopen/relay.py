"""A small process between a workload's stderr and the real one: MIOpen's lines go to a file, the rest straight on.

Being a process, it shares no lock with the workload, survives its crash, and goes on serving any child that inherited
the pipe. It is started by path, with the standard library alone:
`relay.py LOG END_MARK SHOWN HOST OTHER OTHER_SHOWN KEEP_OUTPUT`.
"""

import contextlib
import os
import re
import signal
import sys
import time

_READ_BYTES = 1 << 20
_RANK = rb"(?:\[[^\]\r\n]{1,40}\](?:<std\w+>)?:? ?| *\d+: |[\w.-]+: (?=[\w.-]* ?\d+ M)|\(\w+ pid=\d+[^)\r\n]*\) )*"
_HEADER = rb"MIOpen\((?:HIP|OpenCL)\)[ \d.]*(?:\([^)\n]*\))?: "
_BARE_START = re.compile(rb"MIOpen Error|miopen\w+: \./bin/MIOpenDriver ")


def _write(descriptor: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:  # another program made the terminal non-blocking
            time.sleep(0.01)


class Splitter:
    """Sorts bytes into the log's and the user's. `shown` matches the categories that are both.

    Lines with `other` in them are another library's log, which the user sees only with `other_shown`.
    """

    def __init__(self, shown: bytes, host: bytes, other: bytes, other_shown: bool) -> None:
        self._other, self._other_shown = other, other_shown
        thread = rb"(?:(?:" + host + rb" )?\d+ )?"
        self._hidden_lines = re.compile(rb"(?:%b%b%b(?!%b)[^\n]*\n)+" % (_RANK, thread, _HEADER, shown))
        self._record = re.compile(rb"(?:^%b)?%b%b(%b)?" % (_RANK, thread, _HEADER, shown))
        self._record_start = re.compile(_RANK + thread + rb"M(?:I(?:O(?:p(?:en?)?)?)?)?")
        self.held = b""

    def split(self, data: bytes, more_is_waiting: bool = False) -> tuple[bytes, bytes, bytes]:
        """MIOpen's lines, what to show, and everything in order. Only the start of a record is held back."""
        data, self.held = self.held + data, b""
        tail = data[data.rfind(b"\n") + 1 :]
        is_record = b"MIOpen(" in tail or self._other in tail or self._record_start.fullmatch(tail)
        if len(tail) < _READ_BYTES and (more_is_waiting or is_record):
            data, self.held = data[: len(data) - len(tail)], tail
        if b"MIOpen" not in data and self._other not in data:
            return b"", data, data
        logged, shown, position = [], [], 0
        while position < len(data):
            if hidden := self._hidden_lines.match(data, position):
                logged.append(hidden[0])
                position = hidden.end()
                continue
            line = data[position : data.find(b"\n", position) + 1 or len(data)]
            position += len(line)
            if b"MIOpen(" not in line and self._other in line:
                logged.append(line)
                shown.append(line * self._other_shown)
                continue
            # A record may follow a progress bar on the same line.
            record = self._record.search(line) if b"MIOpen(" in line else None
            if start := record or _BARE_START.search(line):
                logged.append(line[start.start() :].removesuffix(b"\n") + b"\n")
            shown.append(line[: record.start()] if record and record[1] is None else line)
        return b"".join(logged), b"".join(shown), data


def main(log_path: str, end_mark: bytes, splitter: Splitter, keep_output: bool) -> None:
    """After `end_mark` it closes its stdout, having written there why the log is incomplete, if it is."""
    log, failure = os.open(log_path, os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0)), ""
    ended = False
    while data := os.read(0, _READ_BYTES):
        if ended:
            logged, shown = b"", data
        else:
            data, mark, later = (splitter.held + data).partition(end_mark)
            splitter.held = b""
            logged, shown, everything = splitter.split(data, more_is_waiting=len(data) >= _READ_BYTES)
            logged, ended = everything if keep_output else logged, bool(mark)
            shown += splitter.held + later if ended else b""
        try:
            _write(log, b"" if failure else logged)
        except OSError as error:  # a full disk must not stop the workload
            failure = error.strerror or "write error"
        with contextlib.suppress(OSError):
            _write(2, shown)
        if ended and mark:
            mark = b""
            with contextlib.suppress(OSError):
                _write(1, failure.encode())
                os.close(1)
        if logged and len(data) < _READ_BYTES // 16:
            time.sleep(0.002)  # waking for each record would cost the workload a context switch each time


if __name__ == "__main__":
    # The workload's last words come after these.
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGXFSZ"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    mark, categories, host_pattern, other_record = map(os.fsencode, sys.argv[2:6])
    main(sys.argv[1], mark, Splitter(categories, host_pattern, other_record, sys.argv[6] == "1"), sys.argv[7] == "1")
