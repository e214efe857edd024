"""MIOpen: logs, find-dbs, driver commands and driver output."""

from rocmtrack.kinds.miopen.capture_kind import CaptureKind

__all__ = ["CaptureKind"]
