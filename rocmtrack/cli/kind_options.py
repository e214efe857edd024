"""Options of `import` and `show` that only one kind takes. Each reaches its `read` or `sections` by name."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rocmtrack.cli.options import with_options

MetricDefs = Annotated[Path | None, typer.Option(metavar="DIR", help="profile: rocprof-compute's metric definitions.")]
RooflineBy = Annotated[str | None, typer.Option(metavar="kernel|dispatch", help="profile: a roofline point for each.")]
Levels = Annotated[str | None, typer.Option(metavar="HBM,L2,L1,LDS", help="profile: the roofline's memory levels.")]


def _reading(
    baseline: Annotated[
        Path | None, typer.Option(metavar="LOGIC", help="retune: the logic file that was retuned.")
    ] = None,
    margin: Annotated[float | None, typer.Option(metavar="PCT", min=0, help="retune: the noise margin.")] = None,
    metric_defs: MetricDefs = None,
    roofline_by: RooflineBy = None,
    levels: Levels = None,
    lib: Annotated[Path | None, typer.Option(metavar="PATH", help="att: the decoder library, for raw traces.")] = None,
    keep_sources: Annotated[
        bool, typer.Option("--keep-sources", help="att: upload the copies of source files.")
    ] = False,
    keep_code_objects: Annotated[
        bool, typer.Option("--keep-code-objects", help="att: upload the code objects.")
    ] = False,
) -> None: ...


def _viewing(
    kernel: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="profile, att: only kernels with this in their name.")
    ] = None,
    dispatch: Annotated[str | None, typer.Option(metavar="3,5-9", help="profile: only these dispatches.")] = None,
    gpu: Annotated[str | None, typer.Option(metavar="ID", help="profile: only this GPU.")] = None,
    per: Annotated[
        str | None, typer.Option(metavar="wave|cycle|second|kernel", help="profile: divide counts by this.")
    ] = None,
    panel: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|ID", help="profile: show this panel: all, memory, counters, ..., or 17.2."),
    ] = None,
    list_metrics: Annotated[
        bool, typer.Option("--list-metrics", help="profile: list the metrics and their formulas.")
    ] = False,
) -> None: ...


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None and value is not False}


reads_files = with_options(_reading, "kind_options", _given)
views_runs = with_options(_viewing, "view_options", _given)
