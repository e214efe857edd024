import pytest

from rocmtrack.report import summary


@pytest.fixture
def without_plots(monkeypatch):
    """Drawing takes most of the time of recording a small run."""
    monkeypatch.setattr(summary, "charts", lambda run, kind: {})
