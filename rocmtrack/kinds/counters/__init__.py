"""Hardware counters and kernel times, from rocprof-compute (Omniperf), rocprofv3 and rocprof."""

from rocmtrack.kinds.counters.kind import ProfileKind

__all__ = ["ProfileKind"]
