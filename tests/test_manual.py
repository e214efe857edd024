"""The manual's examples run as written, with a `train.py` that starts the lab's MIOpenDriver."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rocmtrack
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TRAIN = """
import subprocess
def train():
    subprocess.run("MIOpenDriver conv -n 2 -c 8 -H 9 -W 9 -k 16 -F 1 -V 0 -t 1".split(), check=True)
if __name__ == "__main__":
    train()
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def examples(page):
    return "".join(blocks(page, r"\w*") + re.findall(r"^ {4}.*\n", page.read_text(), re.MULTILINE))


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("README.md", {"before", "after", "old-rocm", "new-rocm", "nightly"}),
        ("docs/mlflow-run.md", {"tuned", "shipped"}),
        ("docs/python.md", set()),
    ],
)
def test_the_examples_run_in_a_clone(page, names, lab, store, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    shutil.copytree(ROOT / "rocmtrack", "rocmtrack")
    for name in ("MLproject", "python_env.yaml"):
        shutil.copy(ROOT / name, name)
    Path("train.py").write_text(TRAIN)
    scripts = [["bash", "-ec", block] for block in blocks(ROOT / page, "sh")]
    scripts += [[sys.executable, "-c", f"from train import train\n{block}"] for block in blocks(ROOT / page, "python")]

    for script in scripts:
        done = subprocess.run(script, capture_output=True, text=True)
        assert done.returncode == 0, script[-1] + done.stdout + done.stderr

    runs = rocmtrack.runs()
    assert len(runs) >= 2 and names <= set(runs["name"]) and set(runs["status"]) == {"ok"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_option_in_an_example_exists(page, cli):
    for line in re.findall(r"^(?: {4})?rocmtrack ([a-z]+ .*)", examples(page), re.MULTILINE):
        name, *words = shlex.split(line.partition(" -- ")[0], comments=True)
        usage = cli(name, "--help")
        assert usage.status == 0, line
        assert [word for word in words if word.startswith("--") and word not in usage.out] == [], line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-").lower() for title in titles]
