from pathlib import Path
from typing import Annotated

import typer

import rocmtrack
from rocmtrack.cli.options import AsJson
from rocmtrack.progress import say


def command(
    paths: Annotated[list[Path] | None, typer.Argument(metavar="[PATH]...", help="Carried folders.")] = None,
    to: Annotated[str | None, typer.Option(metavar="URI", help="Publish every run to this store.")] = None,
    as_json: AsJson = False,
) -> None:
    """Publish the outbox, or runs carried from another machine."""
    from rocmtrack.report.json_lines import print_json

    result = rocmtrack.sync(*paths or (), to=to)
    for run in result.published:
        print_json(vars(run)) if as_json else print(f"{run.name}: {run.url}")
    for problem in result.problems:
        say(problem)
    raise typer.Exit(bool(result.problems))
