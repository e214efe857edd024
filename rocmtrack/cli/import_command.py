from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

import rocmtrack
from rocmtrack.cli.kind_options import reads_files
from rocmtrack.cli.options import records
from rocmtrack.errors import RocmtrackError
from rocmtrack.progress import say


@records
@reads_files
def command(
    recording: dict[str, Any],
    kind_options: dict[str, Any],
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files or folders, recognised by content.")],
    merge: Annotated[bool, typer.Option("--merge", help="Make one run of all paths, such as each rank's log.")] = False,
) -> Iterator[Any]:
    """Record what a tool left in files: one run for each path.

    \b
      rocmtrack import train.log.gz --set gpu.model=MI300X
    """
    if recording["adopt"] and len(paths) > 1:
        merge = True  # one `mlflow run` makes one run
    failed = False
    for group in [paths] if merge else [[path] for path in paths]:
        try:
            yield rocmtrack.import_(group, **recording, **kind_options)
        except RocmtrackError as error:  # one bad file does not hold up the rest
            say(str(error))
            failed = True
    if failed:
        raise typer.Exit(RocmtrackError.exit_status)
