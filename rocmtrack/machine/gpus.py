"""GPUs, from the kernel's topology and from what rocminfo, amd-smi and rocm-smi print."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Gpu:
    """One device as programs see it: a partition counts as a GPU."""

    arch: str | None = None
    model: str | None = None
    cus: int | None = None
    sclk_mhz: int | None = None
    mclk_mhz: int | None = None
    memory_bytes: int | None = None
    wave_size: int | None = None
    features: str | None = None
    xcds: int | None = None
    apu: bool | None = None
    compute_partition: str | None = None
    memory_partition: str | None = None
    driver: str | None = None
    uuid: str | None = None
    node: int | None = None
    device_folder: Path | None = None

    def params(self) -> dict[str, object]:
        private = ("driver", "uuid", "node", "device_folder")
        facts = {f"gpu.{name}": value for name, value in vars(self).items() if name not in private}
        return {**facts, "amdgpu.version": self.driver}


def read_value(path: Path) -> str | None:
    """A small system file's text, or None when it is absent or a scheduler hides it."""
    try:
        return path.read_text(errors="replace").strip() or None
    except OSError:
        return None


def arch_name(major: int, minor: int, step: int) -> str:
    return f"gfx{major}{minor:x}{step:x}"


def _properties(path: Path) -> dict[str, int]:
    return {name: int(value) for name, value in re.findall(r"(\w+) (\d+)", read_value(path) or "")}


def from_topology(topology: Path, drm: Path | None = None) -> list[Gpu]:
    """The GPU nodes of a KFD topology folder, in the runtime's order. `drm` adds what the DRM devices know."""
    gpus: list[Gpu] = []
    for node in sorted(topology.glob("nodes/[0-9]*"), key=lambda node: int(node.name)):
        facts = _properties(node / "properties")
        if not facts.get("simd_count"):
            continue
        version = facts.get("gfx_target_version")
        gpu = Gpu(
            arch=arch_name(version // 10000, version // 100 % 100, version % 100) if version else None,
            cus=facts["simd_count"] // facts["simd_per_cu"] if facts.get("simd_per_cu") else None,
            sclk_mhz=facts.get("max_engine_clk_fcompute") or None,
            memory_bytes=_properties(node / "mem_banks/0/properties").get("size_in_bytes") or None,
            wave_size=facts.get("wave_front_size"),
            xcds=facts.get("num_xcc"),
            uuid=f"GPU-{facts['unique_id']:016x}" if facts.get("unique_id") else None,
            node=int(node.name),
        )
        if drm:
            # Only the first partition of a card has the card's files.
            first = next((other for other in gpus if gpu.uuid and other.uuid == gpu.uuid), None)
            own_folder = drm / f"renderD{facts.get('drm_render_minor')}/device"
            _add_device_facts(gpu, (first and first.device_folder) or own_folder)
        gpus.append(gpu)
    return gpus


def _add_device_facts(gpu: Gpu, folder: Path) -> None:
    gpu.device_folder = folder
    gpu.model = read_value(folder / "product_name")
    gpu.compute_partition = read_value(folder / "current_compute_partition")
    gpu.memory_partition = read_value(folder / "current_memory_partition")
    gpu.mclk_mhz = _top_clock(read_value(folder / "pp_dpm_mclk"))


def _top_clock(levels: object) -> int | None:
    return max(map(int, re.findall(r"(\d+) ?MHz", str(levels), re.IGNORECASE)), default=None)


def _field(text: str, name: str, value: str = r".*\S") -> str | None:
    match = re.search(rf"^[ \t]*{re.escape(name)}:?[ \t]+({value})", text, re.MULTILINE)
    return match[1] if match else None


def _whole(value: object, scale: int = 1) -> int | None:
    return int(str(value)) * scale or None if str(value).isdecimal() else None


def from_rocminfo(text: str) -> list[Gpu]:
    preamble, *agents = re.split(r"^[ \t]*Agent \d+\s*$", text, flags=re.MULTILINE)
    return [
        Gpu(
            arch=_field(agent, "Name"),
            model=_field(agent, "Marketing Name:"),
            cus=_whole(_field(agent, "Compute Unit")),
            sclk_mhz=_whole(_field(agent, "Max Clock Freq. (MHz)")),
            memory_bytes=_whole(_field(agent, "Size", r"\d+(?=\(0x\w+\) KB)"), 1024),
            wave_size=_whole(_field(agent, "Wavefront Size", r"\d+")),
            features=_isa_features(agent),
            apu=_field(agent, "Memory Properties:") == "APU" or None,
            driver=_field(preamble, "ROCk module version", r"\S+"),
            uuid=_field(agent, "Uuid", r"GPU-[0-9a-f]+"),
            node=_whole(_field(agent, "Node")),
        )
        for agent in agents
        if _field(agent, "Device Type") == "GPU"
    ]


def _isa_features(agent: str) -> str | None:
    match = re.search(r"amdgcn-amd-amdhsa--\w+:(\S+)", agent)
    return match[1] if match else None


def _at(record: object, *keys: str) -> Any:
    """A nested value. The smi tools put "N/A" in place of any value or whole section."""
    for key in keys:
        record = record.get(key) if isinstance(record, dict) else None
    return None if record in ("N/A", "") else record


def from_smi_json(text: str) -> list[Gpu]:
    """The output of `amd-smi static --json` or of `rocm-smi --json`, after any warnings."""
    start = re.search(r'^\s*(?:\[\s*)?\{\s*"', text, re.MULTILINE)
    try:
        data = json.JSONDecoder().raw_decode(text[start.start() :].lstrip())[0] if start else []
    except (ValueError, RecursionError):
        return []
    if isinstance(data, dict) and "gpu_data" not in data:
        return list(_from_rocm_smi(data))
    records = data if isinstance(data, list) else data["gpu_data"]
    return [
        Gpu(
            arch=_at(record, "asic", "target_graphics_version"),
            model=_at(record, "asic", "market_name"),
            cus=_whole(_at(record, "asic", "num_compute_units")),
            sclk_mhz=_top_clock(_at(record, "clock", "sys", "frequency_levels")),
            mclk_mhz=_top_clock(_at(record, "clock", "mem", "frequency_levels")),
            memory_bytes=_whole(_at(record, "vram", "size", "value"), 1 << 20),
            compute_partition=_at(record, "partition", "compute_partition"),
            memory_partition=_at(record, "partition", "memory_partition"),
            driver=driver_version(_at(record, "driver", "version")),
        )
        for record in (records if isinstance(records, list) else [])
        if isinstance(record, dict) and "asic" in record
    ]


def _from_rocm_smi(data: Mapping[str, Any]) -> Iterator[Gpu]:
    for name, card in data.items():
        if re.fullmatch(r"card\d+", name) and isinstance(card, dict):
            facts = {key.lower(): value for key, value in card.items()}  # their letter case drifts between versions
            series = str(_at(facts, "card series") or "0x")
            yield Gpu(
                arch=_at(facts, "gfx version"),
                model=None if series.startswith("0x") else series,
                memory_bytes=_whole(facts.get("vram total memory (b)")),
                driver=driver_version(_at(data, "system", "Driver version")),
            )


def driver_version(text: object) -> str | None:
    """With the in-kernel driver, the tools print the kernel's banner in place of a version."""
    return str(text) if re.match(r"\d+\.\d+", str(text)) else None
