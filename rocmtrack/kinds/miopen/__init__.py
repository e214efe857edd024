"""MIOpen: logs, find-dbs, driver commands and driver output."""

from rocmtrack.kinds.miopen.validation.kind import ValidateKind

__all__ = ["ValidateKind"]
