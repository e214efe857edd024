"""Plots are drawn by a second process, and a run does not depend on it."""

import sys

import pytest

import rocmtrack
from tests.support import EXAMPLES, spawn

SCRIPT = """
import os, signal, sys
import rocmtrack
from rocmtrack.report import painter

painter.start()
if sys.argv[2] == "killed":
    os.kill(painter._painters[os.getpid()].pid, signal.SIGKILL)
for name in ("first", "second"):
    rocmtrack.import_(sys.argv[1], name=name, params={"name": name}, offline=True)
print("matplotlib" in sys.modules)
"""


@pytest.mark.parametrize(("state", "draws_itself"), [("well", "False"), ("killed", "True")])
def test_the_plots_are_the_same_wherever_they_are_drawn(state, draws_itself):
    path = EXAMPLES / "profile/base"
    here = rocmtrack.import_(path, offline=True).files["plots/roofline.svg"]

    result = spawn(path, state, program=[sys.executable, "-c", SCRIPT])

    assert (result.out.strip(), result.err) == (draws_itself, "")
    assert [rocmtrack.load(name).files["plots/roofline.svg"].read_bytes() for name in ("first", "second")] == [here] * 2
