from typing import Annotated

import typer

from rocmtrack.cli.options import AsJson, Rows


def command(
    sides: Annotated[list[str], typer.Argument(metavar="BASE NEW...")],
    fail_if_slower: Annotated[str | None, typer.Option(metavar="5%")] = None,
    rows: Rows = None,
    as_json: AsJson = False,
) -> None:
    """Say what got slower, whether that is real, and what changed with it."""
    from rocmtrack.jobs.comparing import compare
    from rocmtrack.report import comparison, json_lines, terminal

    result = compare(*sides, fail_if_slower=fail_if_slower)
    if as_json:
        for pair in result.comparisons:
            json_lines.print_json(json_lines.comparison_object(pair))
    else:
        terminal.print_report(comparison.report(result), result.comparisons[0].kind, rows)
    raise typer.Exit(result.exit_status)
