"""ROCm, HIP and PyTorch versions, tuning variables and MIOpen's tuning databases."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rocmtrack.errors import RocmtrackError
from rocmtrack.machine.gpus import read_value
from rocmtrack.privacy import is_secret_name
from rocmtrack.process import Environment, run_tool

_RECORDED_VARIABLE = re.compile(
    r"(MIOPEN|HIP|HSA|ROCR|ROCM|ROCBLAS|HIPBLASLT|TENSILE|PYTORCH|TORCH_BLAS|TORCH_ROCM|TORCH_CUDNN|TORCHINDUCTOR"
    r"|AMD_SERIALIZE|AMD_DIRECT|RCCL|GPU_MAX|GPU_FORCE)_\w+|CUDA_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL"
    r"|DISABLE_ADDMM_HIP_LT|DISABLE_ADDMM_CUDA_LT|OMP_NUM_THREADS"
)
_VERSION_FILES = ("version", "version-dev", "version-hip-libraries", "version-libs", "version-utils")
_SAMPLED_BYTES = 1 << 20


def variables(env: Environment) -> dict[str, str]:
    """The allow-listed variables that change what ROCm or PyTorch does."""
    names = sorted(name for name in env if _RECORDED_VARIABLE.fullmatch(name) and not is_secret_name(name))
    return {f"env.{name}": env[name] or "(empty)" for name in names}


def rocm_root(env: Environment) -> Path:
    return Path(env.get("ROCM_PATH") or env.get("ROCM_HOME") or "/opt/rocm")


def find_tool(name: str, env: Environment) -> str | None:
    """A ROCm program, from PATH or else from the ROCm install."""
    root = rocm_root(env)
    places = [env.get("PATH", ""), str(root / "bin"), str(root / "llvm/bin")]
    return next((found for place in places if (found := shutil.which(name, path=place))), None)


def tool_output(command: Sequence[str], env: Environment) -> str:
    """What a program prints, or nothing when it is missing, fails or hangs."""
    try:
        outcome = run_tool([find_tool(command[0], env) or command[0], *command[1:]], env, timeout=20)
    except RocmtrackError:
        return ""
    return outcome.stdout if outcome.returncode == 0 else ""


def tool_version(program: str, env: Environment) -> str | None:
    """As rocprofv3 and rocprof print it."""
    found = re.search(r"(?im)^\s*(?:ROCProfiler )?version: *(\d\S*)", tool_output([program, "--version"], env))
    return found[1] if found else None


def python_facts(python: Sequence[str], env: Environment) -> dict[str, Any]:
    source = Path(__file__).with_name("python_facts.py").read_text()
    last_line = tool_output([*python, "-c", source], env).rstrip().rpartition("\n")[2] if python else ""
    return json.loads(last_line) if last_line.startswith('{"python"') else {}


def versions(python: dict[str, Any], env: Environment) -> dict[str, object]:
    """A wheel brings its own ROCm libraries, so the workload's Python has the last word over the system install."""
    root, torch = rocm_root(env), python.get("torch", {})
    system = next((text for name in _VERSION_FILES if (text := read_value(root / ".info" / name))), "").split("-")[0]
    bundled = re.search(r"\+rocm(\d[\w.]*?)(?:\.git|\.lw|-|$)", torch.get("__version__", ""))
    wheel = python.get("rocm_wheel") or torch.get("rocm") or (bundled and bundled[1])
    hip_parts = dict(re.findall(r"HIP_VERSION_(\w+)=(\d+)", read_value(root / "share/hip/version") or ""))
    system_hip = ".".join(hip_parts[part] for part in ("MAJOR", "MINOR", "PATCH") if part in hip_parts)
    return {
        "rocm.version": wheel or system,
        "rocm.system_version": system if wheel else None,
        "hip.version": torch.get("hip", "").split("-")[0] or (None if wheel else system_hip),
        "cuda.version": torch.get("cuda"),
        "torch.version": torch.get("__version__"),
        "python.version": python.get("python"),
    }


def user_database(env: Environment) -> str:
    """A fingerprint of MIOpen's user databases: equal ones mean that the same tuning was at hand."""
    home = Path(env.get("HOME") or Path.home())
    chosen = env.get("MIOPEN_USER_DB_PATH")
    return _fingerprint([chosen] if chosen else [home / ".config/miopen", home / ".miopen/db"], None) or "empty"


def system_database(python: dict[str, Any], arch: str | None, env: Environment) -> str | None:
    """A fingerprint of the databases that came with the workload's MIOpen."""
    installs = [*map(Path, python.get("folders", [])), rocm_root(env)]
    return _fingerprint([env.get("MIOPEN_SYSTEM_DB_PATH"), *(root / "share/miopen/db" for root in installs)], arch)


def _fingerprint(folders: Sequence[str | Path | None], arch: str | None) -> str | None:
    folder = next((Path(folder) for folder in folders if folder and os.path.isdir(folder)), None)
    files = sorted(folder.glob(f"{arch or 'gfx'}*")) if folder else []
    databases = [file for file in files if re.search(r"db(\.txt)?$", file.name) and not file.name.endswith(".kdb")]
    digest = hashlib.sha256()
    try:
        for database in databases:
            # Shipped databases take hundreds of megabytes and never change in place: their start and size tell enough.
            amount = -1 if re.search(r"\.u\w*db", database.name) else _SAMPLED_BYTES
            with database.open("rb") as content:
                digest.update(f"{database.name} {database.stat().st_size}".encode() + content.read(amount))
    except OSError:
        return "unreadable"
    return digest.hexdigest()[:12] if databases else None
