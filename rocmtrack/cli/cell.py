"""What runs where a sweep's cell runs: `python -m rocmtrack.cli.cell ORDER` sets up its place and does its job."""

import sys
from pathlib import Path

from filelock import FileLock

from rocmtrack import cli
from rocmtrack.sweeps.cell import enter
from rocmtrack.sweeps.state import LOCK

if __name__ == "__main__":
    order_file = Path(sys.argv[1])
    arguments = enter(order_file, in_container=len(sys.argv) > 2)
    with FileLock(order_file.with_name(LOCK)):
        cli.main(arguments)
