"""Drawing in a second process, which loads matplotlib while this one reads the input and loads MLflow."""

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Iterable

from rocmtrack import process
from rocmtrack.errors import RocmtrackError
from rocmtrack.views import Bars, Chart

# By the process that started it, as a fork must not share its pipes. It ends when they close.
_painters: dict[int, "subprocess.Popen[bytes]"] = {}


def start() -> None:
    if os.getpid() not in _painters and "matplotlib.figure" not in sys.modules and process.may_overlap():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with contextlib.suppress(RocmtrackError):
            command, env = process.own_module(__name__), process.environment({"OPENBLAS_NUM_THREADS": "1"})
            _painters[os.getpid()] = process.start(command, env, start_new_session=True, **pipes)


def paint(charts: Iterable[Chart]) -> list[bytes]:
    """As SVG. Without a painter that is free and well they are drawn here, where a fault shows."""
    charts = list(charts)
    if painter := _painters.pop(os.getpid(), None):
        assert painter.stdin and painter.stdout
        try:
            pickle.dump(charts, painter.stdin)
            painter.stdin.flush()
            pictures: list[bytes] = pickle.load(painter.stdout)
            _painters[os.getpid()] = painter
            return pictures
        except (OSError, EOFError, pickle.PickleError):
            painter.kill()
            painter.communicate()
    from rocmtrack.report.plots import svg

    return list(map(svg, charts))


if __name__ == "__main__":
    process.give_way()
    paint([Bars("The first chart", "loads the fonts", ["a"], {"a": [1]})])
    while True:
        pickle.dump(paint(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
        sys.stdout.flush()
