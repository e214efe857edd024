from typing import Annotated, Any

import typer

import rocmtrack
from rocmtrack.cli.options import Workload, records


@records
def command(
    recording: dict[str, Any],
    workload: Workload,
    keep_output: Annotated[bool, typer.Option("--keep-output", help="Store all of the workload's stderr too.")] = False,
) -> Any:
    """Run a workload and record what MIOpen chose for it.

    \b
      rocmtrack capture -- python train.py
    """
    return rocmtrack.capture(workload, keep_output=keep_output, **recording)
