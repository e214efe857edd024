"""GEMMs: Tensile's logic files and retunes, and the logs and benchmarks of rocBLAS, hipBLASLt and TunableOp."""

from rocmtrack.kinds.tensile.kind import RetuneKind

__all__ = ["RetuneKind"]
