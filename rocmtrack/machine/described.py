"""A machine's facts from saved output of rocminfo, amd-smi or rocm-smi, or from a copy of its KFD topology."""

import re
from pathlib import Path

from rocmtrack.inputs.text import head, read_text
from rocmtrack.machine.gpus import driver_version, from_rocminfo, from_smi_json, from_topology

_DESCRIPTION = re.compile(r'^[ \t]*HSA Agents|"asic": |"card\d+": ?\{|AMDSMI Tool: ', re.MULTILINE)


def describes_machine(path: Path, head: str) -> bool:
    """A job's log may begin with rocminfo's output, and is a log all the same."""
    if path.is_dir():
        return (path / "nodes/0/properties").exists()
    return "MIOpen" not in head and bool(_DESCRIPTION.search(head))


def described_params(path: Path, arch: str | None = None, is_log: bool = False) -> dict[str, object]:
    """The facts of the GPU with the most CUs, as device 0 may be an integrated one; of those with `arch`, if given."""
    text = "" if path.is_dir() else head(path) if is_log else read_text(path)
    if is_log and not _DESCRIPTION.search(text):
        return {}
    gpus = from_topology(path) if path.is_dir() else from_rocminfo(text) or from_smi_json(text)
    params: dict[str, object] = {}
    if gpus := [gpu for gpu in gpus if arch is None or gpu.arch in (arch, None)]:
        gpu = max(gpus, key=lambda gpu: gpu.cus or 0)
        params = {**gpu.params(), "gpu.count": sum(other.arch == gpu.arch for other in gpus)}
    if rocm := re.search(r"ROCm version: (\d[\d.]*)", text):
        params["rocm.version"] = rocm[1]
    if driver := re.search(r"amdgpu version: (\S+)", text):
        params["amdgpu.version"] = driver_version(driver[1])
    return params
