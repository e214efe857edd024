"""What differs around the cases: params, clocks and power under load, and the GPUs' peaks."""

from collections.abc import Mapping

import pandas as pd

from rocmtrack.comparison.sides import gpus_differ
from rocmtrack.machine.peaks import peak_gflops

Changes = dict[str, list[str | None]]
Params = Mapping[str, str]

# These differ between any two runs, and say nothing of speed.
_BOOKKEEPING = ("input.", "file.", "slurm.job_id", "workload.exit_status", "validate.repeats", "validate.devices")
# What may change a time, likeliest first. Other params follow.
_SUSPECTS = (
    *("env.", "gpu.arch", "gpu.cus", "gpu.partition", "gpu.compute_partition", "gpu.memory_partition"),
    *("rocm.version", "torch.", "hip.", "miopen.version", "amdgpu.", "gpu.", "miopen.", "git.commit"),
)
_NOTABLE_LOAD_CHANGE = 0.05


def changed_params(base: Params, new: Params) -> Changes:
    """`{param: [base, new]}`, the likeliest causes first. What only one side recorded comes last."""
    names = {name for name in {*base, *new} if base.get(name) != new.get(name) and not name.startswith(_BOOKKEEPING)}
    order = sorted(names, key=lambda name: (not is_known(name, base, new), _suspicion(name), name))
    return {name: [base.get(name), new.get(name)] for name in order}


def _suspicion(name: str) -> int:
    return next((rank for rank, start in enumerate(_SUSPECTS) if name.startswith(start)), len(_SUSPECTS))


def value_of(name: str, params: Params) -> str | None:
    """A live run records every tuning variable, so there one that is absent was unset. Elsewhere it is unknown."""
    return params.get(name, "(unset)" if name.startswith("env.") and "host.kernel" in params else None)


def is_known(name: str, base: Params, new: Params) -> bool:
    return value_of(name, base) is not None and value_of(name, new) is not None


def suspects(base: Params, new: Params) -> list[str]:
    """The changes that both sides attest and that may change a time, as in `rocm.version 6.3.0 -> 6.4.1`."""
    return [
        f"{name.removeprefix('env.')} {_brief(value_of(name, base))} -> {_brief(value_of(name, new))}"
        for name in changed_params(base, new)
        if is_known(name, base, new) and name.startswith(_SUSPECTS)
    ]


def _brief(value: str | None) -> str | None:
    return value if value is None or len(value) <= 32 else value[:12] + "…"


def load_of(base: Mapping[str, float], new: Mapping[str, float]) -> dict[str, list[float]]:
    """Clocks, power and temperature while the GPU was busy, where both sides sampled them."""
    return {name: [base[name], new[name]] for name in sorted(base.keys() & new.keys()) if name.startswith("load/")}


def load_suspects(load: Mapping[str, list[float]]) -> list[str]:
    return [
        f"{name.removeprefix('load/')} under load {before:.0f} -> {after:.0f}"
        for name, (before, after) in load.items()
        if name.endswith(("_mhz", "_cap_w")) and abs(after - before) > _NOTABLE_LOAD_CHANGE * before
    ]


def peak_ratios(base: Params, new: Params, dtypes: pd.Series) -> pd.Series:
    """The ratio that work bound by arithmetic would show across two GPUs: the base's peak over the new one's."""
    ratios = {}
    for dtype in dtypes.dropna().unique() if gpus_differ(base, new) else ():
        if (before := peak_gflops(base, dtype)) and (after := peak_gflops(new, dtype)):
            ratios[dtype] = before / after
    return dtypes.map(ratios).astype("float64")
