"""A test double of rocprofv3 and of legacy rocprof, for machines without a GPU.

It starts the workload, and then writes the dispatches of a wide `pmc_perf.csv` as that profiler would: through its
filters, and with only the counters that were asked for. `install` puts it in a folder under either name.

Variables: DOUBLE_WORKLOAD (the folder to replay), DOUBLE_LOG (a file that gets each command line as JSON),
DOUBLE_SLOWDOWN and DOUBLE_NOISE (on the times), DOUBLE_FAIL (a counter whose pass exits with 7).
"""

import argparse
import csv
import json
import os
import random
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

SLOTS = {"SQ": 8, "TA": 2, "TD": 2, "TCP": 4, "TCC": 4, "SPI": 2, "CPC": 2, "CPF": 2, "GRBM": 2, "GL2C": 4}
OLD_NAMES = {
    "Index": "Dispatch_ID",
    "KernelName": "Kernel_Name",
    "grd": "Grid_Size",
    "wgr": "Workgroup_Size",
    "lds": "LDS_Per_Workgroup",
    "scr": "Scratch_Per_Workitem",
    "vgpr": "Arch_VGPR",
    "sgpr": "SGPR",
    "BeginNs": "Start_Timestamp",
    "EndNs": "End_Timestamp",
    "gpu_soc": "gpu_arch",
    "numCU": "cu_per_gpu",
    "sclk": "max_sclk",
    "name": "gpu_model",
}
EXAMPLE = Path(__file__).resolve().parents[2] / "rocmtrack/examples/profile/base"


def install(folder, name="rocprofv3"):
    """Gives the program's path. Put `folder` on PATH, or the path in ROCPROF. It replays the example by default."""
    program = Path(folder) / name
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{Path(__file__).resolve()}" {name} "$@"\n')
    program.chmod(0o755)
    return program


def table(name):
    path = Path(os.environ.get("DOUBLE_WORKLOAD", EXAMPLE), f"{name}.csv")
    if not path.exists():
        return []
    with path.open(newline="") as file:
        return [{OLD_NAMES.get(key, key): value for key, value in row.items()} for row in csv.DictReader(file)]


def dispatches(counters):
    """Rows with `counts`. A counter that the recording lacks vanishes, as it does with the real profiler."""
    levels = [name for name in counters if name.endswith("_ACCUM")]
    used = Counter(name.split("_")[0].replace("SQC", "SQ") for name in counters + levels)
    if len(levels) > 1 or any(count > SLOTS.get(block, 1) for block, count in used.items()):
        sys.exit("the counters do not fit one pass")
    if os.environ.get("DOUBLE_FAIL") in counters:
        sys.exit(7)
    rows = table("pmc_perf")
    for level in levels:
        for row, own in zip(rows, table(level.removesuffix("_ACCUM")), strict=False):
            row.update({name: own[name] for name in counters if name in own}, **{level: own.get("SQ_ACCUM_PREV_HIRES")})
    factor = float(os.environ.get("DOUBLE_SLOWDOWN", 1)) * random.gauss(1, float(os.environ.get("DOUBLE_NOISE", 0)))
    for number, row in enumerate(rows):
        duration = float(row["End_Timestamp"]) - float(row["Start_Timestamp"])
        start = 10**12 + number * 10**8 + 1
        row.update(start=start, end=start + round(duration * factor * (3 if counters else 1)))  # counting slows kernels
        found = {name: row.get(name) or row.get(name.replace("_EA0_", "_EA_")) for name in counters}
        row["counts"] = {name: value for name, value in found.items() if value}
    return rows


def write(path, rows):
    if rows:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with open(path, "w", newline="") as file:
            writer = csv.DictWriter(file, rows[0], quoting=csv.QUOTE_NONNUMERIC)
            writer.writeheader()
            writer.writerows(rows)


def rocprofv3(arguments):
    parser = argparse.ArgumentParser(prog="rocprofv3")
    parser.add_argument("--version", action="version", version="version: 1.0.0")
    parser.add_argument("--pmc", nargs="+", default=[])
    parser.add_argument("--kernel-trace", action="store_true")
    for option in (
        "-d",
        "-o",
        "--output-format",
        "--kernel-include-regex",
        "--kernel-iteration-range",
        "--extra-counters",
    ):
        parser.add_argument(option, default="")
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_args(arguments[:split])
    extra = Path(options.extra_counters).read_text() if options.extra_counters else ""
    rows = dispatches([name for name in options.pmc if not name.endswith("_ACCUM") or name in extra])
    status = subprocess.call(arguments[split + 1 :])
    ranges = [range(int(a), int(b) + 1) for a, b in re.findall(r"(\d+)-(\d+)", options.kernel_iteration_range)]
    seen, trace, counts = Counter(), [], []
    for number, row in enumerate(rows, 1):
        name = re.sub(r"( \[clone \.kd\]| \(\.kd\)|\.kd)$", "", row["Kernel_Name"])
        seen[name] += 1
        launch = {"Correlation_Id": number, "Dispatch_Id": number, "Agent_Id": "Agent 2", "Kernel_Name": name}
        launch |= {"LDS_Block_Size": row["LDS_Per_Workgroup"], "Scratch_Size": row["Scratch_Per_Workitem"]}
        launch |= {
            "VGPR_Count": row["Arch_VGPR"],
            "Accum_VGPR_Count": row.get("Accum_VGPR", 0),
            "SGPR_Count": row["SGPR"],
        }
        launch |= {"Start_Timestamp": row["start"], "End_Timestamp": row["end"]}
        sizes = {size: row[size] for size in ("Grid_Size", "Workgroup_Size")}
        trace.append(launch | {f"{size}_{axis}": sizes[size] if axis == "X" else 1 for size in sizes for axis in "XYZ"})
        if re.search(options.kernel_include_regex, name) and (not ranges or any(seen[name] in each for each in ranges)):
            launch |= {"Process_Id": os.getpid(), **sizes}
            counts += [launch | {"Counter_Name": key, "Counter_Value": value} for key, value in row["counts"].items()]
    prefix = Path(options.d, options.o.replace("%pid%", str(os.getpid())))
    write(f"{prefix}_kernel_trace.csv", trace[::-1] if options.kernel_trace else [])
    write(f"{prefix}_counter_collection.csv", counts)
    agent = {"Node_Id": 2, "Logical_Node_Id": 2, "Agent_Type": "GPU", "Wave_Front_Size": 64}
    columns = {"Name": "gpu_arch", "Product_Name": "gpu_model", "Cu_Count": "cu_per_gpu", "Num_Xcc": "num_xcd"}
    columns["Max_Engine_Clk_Fcompute"] = "max_sclk"
    write(f"{prefix}_agent_info.csv", [agent | {new: table("sysinfo")[0].get(old, 1) for new, old in columns.items()}])
    return status


def rocprof(arguments):
    parser = argparse.ArgumentParser(prog="rocprof")
    parser.add_argument("--version", action="version", version="ROCProfiler version: 2.0")
    for option in ("-i", "-o", "--timestamp"):
        parser.add_argument(option)
    parser.add_argument("workload", nargs=argparse.REMAINDER)
    options = parser.parse_args(arguments)
    lines = dict(line.split(": ") for line in Path(options.i).read_text().splitlines()) if options.i else {}
    asked = lines.get("pmc", "").replace(" SQ_ACCUM_PREV_HIRES", "_ACCUM").split()
    first, end = map(int, lines.get("range", f"0:{sys.maxsize}").split(":"))
    rows = dispatches(asked)
    status = subprocess.call(" ".join(f'"{word}"' for word in options.workload), shell=True)  # as its `eval` does
    results = []
    for number, row in enumerate(rows):
        if first <= number < end and any(word in row["Kernel_Name"] for word in lines.get("kernel", "").split(" ")):
            result = {old: row[new] for old, new in list(OLD_NAMES.items())[:8]}
            result |= {"Index": number, "gpu-id": 0, "pid": os.getpid()}
            for name, value in row["counts"].items():
                result |= {name[:-6]: 0, "SQ_ACCUM_PREV_HIRES": value} if name.endswith("_ACCUM") else {name: value}
            results.append(result | {"DispatchNs": row["start"] - 1, "BeginNs": row["start"], "EndNs": row["end"]})
    write(options.o, results)
    return status


if __name__ == "__main__":
    if log := os.environ.get("DOUBLE_LOG"):
        with open(log, "a") as file:
            print(json.dumps(sys.argv[1:]), file=file)
    sys.exit({"rocprofv3": rocprofv3, "rocprof": rocprof}[sys.argv[1]](sys.argv[2:]))
