"""Recording the examples that ship in the package."""

from collections.abc import Iterator
from pathlib import Path

from rocmtrack.jobs.importing import import_
from rocmtrack.model import Run

EXPERIMENT = "rocmtrack-demo"
_EXAMPLES = Path(__file__).parent.parent / "examples"
_KINDS = ("capture", "validate", "profile", "att", "retune")


def record_examples() -> Iterator[Run]:
    """A `base` and a `new` run of each kind. Recording them again gives the same runs."""
    for kind in _KINDS:
        for side in ("base", "new"):
            for path in (_EXAMPLES / kind).glob(f"{side}*"):
                params = {"workload.name": f"{kind} example", "example": "made-up figures"}
                yield import_(path, name=f"example-{kind}-{side}", experiment=EXPERIMENT, params=params, children=3)
