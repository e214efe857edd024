"""What one launch found out about one case."""

from dataclasses import dataclass, field

OK, FAILED, UNVERIFIED, NOT_RUN = "ok", "failed", "unverified", "not run"


@dataclass
class Result:
    """A launch that only times a case leaves it `unverified`."""

    case: str
    status: str = UNVERIFIED
    reason: str | None = None
    solver: str | None = None
    time_us: float | None = None
    error: float | None = None
    tolerance: float | None = None
    launch: int = 1
    device: str | None = None
    rivals: dict[str, float] = field(default_factory=dict)  # the solvers that Find timed, in microseconds
    facts: dict[str, str] = field(default_factory=dict)  # about the machine, as params
    output: str = ""

    def fail(self, reason: str) -> None:
        """The first reason stays."""
        if self.status != FAILED:
            self.status, self.reason = FAILED, reason[:400]
