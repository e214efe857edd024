from typing import Annotated

import typer

import rocmtrack
from rocmtrack.cli.options import AsJson
from rocmtrack.progress import show


def command(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Ids, prefixes or names.")],
    as_json: AsJson = False,
) -> None:
    """Delete runs, with their child runs."""
    from rocmtrack.report.json_lines import print_json

    for run in runs:
        run_id = rocmtrack.delete(run)
        if as_json:
            print_json({"run_id": run_id, "deleted": True})
        else:
            show(f"Deleted {run_id}.")
