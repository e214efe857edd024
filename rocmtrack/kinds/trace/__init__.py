"""Thread traces (ATT): tracing with rocprofv3, decoding, and where the cycles of each wave went."""

from rocmtrack.kinds.trace.kind import TraceKind

__all__ = ["TraceKind"]
