"""What runs where a sweep's cell runs: `python -m rocmtrack.cli.cell ORDER` sets up its place and does its job."""

import sys
from pathlib import Path

from rocmtrack import cli
from rocmtrack.sweeps.cell import enter

if __name__ == "__main__":
    cli.main(enter(Path(sys.argv[1]), in_container=len(sys.argv) > 2))
