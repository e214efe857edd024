"""The artifacts that are drawn from a run: its plots and its report."""

from rocmtrack.kinds.base import Kind
from rocmtrack.model import Run
from rocmtrack.report import plots, summary


def run_files(run: Run, kind: Kind) -> dict[str, bytes]:
    return {f"plots/{name}.svg": plots.svg(chart) for name, chart in summary.charts(run, kind).items()}
