from pathlib import Path
from typing import Annotated

import typer

import rocmtrack
from rocmtrack.cli.options import AsJson


def command(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Ids, prefixes or names.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="[default: NAME.rocmtrack.zip]")
    ] = None,
    anonymize: Annotated[bool, typer.Option("--anonymize", help="Remove hosts, users and paths.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write runs as one archive, which `sync`, `show` and `compare` read.

    \b
      rocmtrack export before after -o slow.zip --anonymize
      rocmtrack compare slow.zip#before slow.zip#after
    """
    from rocmtrack.report.json_lines import print_json

    path = rocmtrack.export(*runs, output=output, anonymize=anonymize, force=force)
    if as_json:
        print_json({"path": str(path), "bytes": path.stat().st_size})
    else:
        print(f"Wrote {path} ({path.stat().st_size / 1000:,.0f} kB).")
