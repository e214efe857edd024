from typing import Annotated

import typer

from rocmtrack.cli.options import AsJson
from rocmtrack.errors import RocmtrackError


def command(
    sources: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help="Runs to pin; several of one workload are repeats.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Unpin these runs.")] = False,
    as_json: AsJson = False,
) -> None:
    """Pin a run as its workload's baseline on its GPU, for `compare NEW`; or list the baselines."""
    from rocmtrack.comparison.sides import gpu_of
    from rocmtrack.jobs import baselines
    from rocmtrack.jobs.selecting import workload_of
    from rocmtrack.report import json_lines, terminal

    if remove and not sources:
        raise RocmtrackError("--remove needs the runs to unpin. `rocmtrack baseline` lists them.")
    runs = (baselines.unpin if remove else baselines.pin)(*sources) if sources else baselines.pinned()
    for run in runs:
        if as_json:
            fields = {"run_id": run.run_id, "name": run.name, "kind": run.kind, "workload": workload_of(run)}
            json_lines.print_json({**fields, "gpu": gpu_of(run.params) or None, "pinned": not remove})
        else:
            state = "is no longer" if remove else "is"
            terminal.print_line(f"{run.name} ({run.run_id}) {state} the baseline of {baselines.subject(run)}.")
    if not runs and not as_json:
        terminal.print_line("No baseline is pinned. Pin one with `rocmtrack baseline RUN`.")
