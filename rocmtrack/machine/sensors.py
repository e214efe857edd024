"""Clocks, power and temperature from sysfs while a workload runs."""

import statistics
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from rocmtrack.machine.gpus import Gpu, read_value

# Column: the files that may hold it, and the divisor to its unit.
_SENSORS = {
    "busy_pct": (["gpu_busy_percent"], 1),
    "sclk_mhz": (["hwmon/*/freq1_input"], 1e6),
    "mclk_mhz": (["hwmon/*/freq2_input"], 1e6),
    "power_w": (["hwmon/*/power1_average", "hwmon/*/power1_input"], 1e6),
    "power_cap_w": (["hwmon/*/power1_cap"], 1e6),
    "temperature_c": (["hwmon/*/temp2_input", "hwmon/*/temp1_input"], 1e3),  # the junction, else the edge
}
_FIRST_INTERVAL_S = 0.25
_MAX_SAMPLES = 2000


class Sampler:
    """Samples each card in a thread. A long run is sampled ever more thinly, so its table stays small."""

    def __init__(self, gpus: Sequence[Gpu]) -> None:
        folders = {gpu.device_folder: index for index, gpu in reversed(list(enumerate(gpus))) if gpu.device_folder}
        self._files = {index: files for folder, index in folders.items() if (files := _sensor_files(folder))}
        self._samples: list[list[dict[str, float]]] = []
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._sample, daemon=True)
        self._thread.start()

    def stop(self) -> list[dict[str, float]]:
        """The rows sampled: `time_s`, `gpu` and a column for each sensor."""
        self._stop.set()
        self._thread.join()
        return [row for sample in self._samples for row in sample]

    def _sample(self) -> None:
        started, interval = time.monotonic(), _FIRST_INTERVAL_S
        while self._files:
            elapsed = round(time.monotonic() - started, 2)
            self._samples.append([{"time_s": elapsed, "gpu": i, **_read(files)} for i, files in self._files.items()])
            if len(self._samples) == _MAX_SAMPLES:
                self._samples, interval = self._samples[::2], interval * 2
            if self._stop.wait(interval):
                break


def _sensor_files(folder: Path) -> dict[str, Path]:
    found = {name: [file for glob in globs for file in folder.glob(glob)] for name, (globs, _) in _SENSORS.items()}
    return {name: files[0] for name, files in found.items() if files}


def _read(files: dict[str, Path]) -> dict[str, float]:
    texts = {name: read_value(file) or "" for name, file in files.items()}
    return {name: int(text) / _SENSORS[name][1] for name, text in texts.items() if text.isdecimal()}


def under_load(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    """Medians of the samples in which a GPU was at least half as busy as at its busiest: idle clocks say nothing."""
    busiest = max((row.get("busy_pct", 0) for row in rows), default=0)
    loaded = [row for row in rows if "busy_pct" not in row or row["busy_pct"] >= max(busiest / 2, 1)]
    columns = {name: [row[name] for row in loaded if name in row] for name in _SENSORS}
    return {f"load/{name}": statistics.median(values) for name, values in columns.items() if values}
