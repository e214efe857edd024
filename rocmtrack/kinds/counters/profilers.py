"""The command line of one pass, for rocprofv3 and for legacy rocprof, and that of the roofline benchmark."""

import contextlib
import json
import platform
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rocmtrack.errors import RocmtrackError
from rocmtrack.kinds.counters.definitions import counters_of
from rocmtrack.kinds.counters.names import ACCUMULATOR
from rocmtrack.machine.software import find_tool, rocm_root, tool_output
from rocmtrack.process import Environment

_MATCHED_CHARACTERS = 200  # of a kernel's name: the profiler's regular expressions recurse on each


@dataclass
class Step:
    """What one pass records. Without `counters` it times every kernel."""

    folder: Path
    counters: Sequence[str] = ()
    arch: str = ""
    kernels: Sequence[str] = ()
    iterations: Sequence[Sequence[int]] = ()
    last_dispatch: int | None = None


@dataclass
class Launch:
    """A command line, and the files that it reads, by path."""

    command: list[str]
    inputs: dict[Path, str] = field(default_factory=dict)


@dataclass
class Rocprofv3:
    program: str
    name = "rocprofv3"

    def counters(self, arch: str, env: Environment) -> list[str]:
        """Those of our formulas that it can collect. ROCm 6.3 cannot be told how to sum a level."""
        usage = tool_output([self.program, "--help"], env)
        sums_levels = not usage or "--extra-counters" in usage
        return [name for name in counters_of(arch) if sums_levels or not name.endswith("_ACCUM")]

    def launch(self, step: Step, workload: Sequence[str], scratch: Path) -> Launch:
        # Each process gets files of its own, as the profiler expands %pid%.
        launch = Launch([self.program, "--output-format", "csv", "-d", str(step.folder), "-o", "%pid%"])
        launch.command += ["--pmc", *step.counters] if step.counters else ["--kernel-trace"]
        if step.kernels:
            literals = (re.sub(r"[][\\^$.|?*+(){}]", r"\\\g<0>", name[:_MATCHED_CHARACTERS]) for name in step.kernels)
            launch.command.append(f"--kernel-include-regex={'|'.join(literals)}")
        if step.iterations:
            ranges = ",".join(f"{first}-{last}" for first, last in step.iterations)
            launch.command.append(f"--kernel-iteration-range=[{ranges}]")
        if sums := [_level_sum(name, step.arch) for name in step.counters if name.endswith("_ACCUM")]:
            document = {"rocprofiler-sdk": {"counters-schema-version": 1, "counters": sums}}
            launch.inputs[scratch / "level.yaml"] = json.dumps(document)
            launch.command += ["--extra-counters", str(scratch / "level.yaml")]
        launch.command += ["--", *workload]
        return launch


def _level_sum(name: str, arch: str) -> dict[str, object]:
    definition = {"architectures": [arch], "expression": f"accumulate({name.removesuffix('_ACCUM')}, HIGH_RES)"}
    return {
        "name": name,
        "description": "The level, summed over cycles.",
        "properties": [],
        "definitions": [definition],
    }


@dataclass
class Rocprof(Rocprofv3):
    name = "rocprof"

    def counters(self, arch: str, env: Environment) -> list[str]:
        """For gfx908 it defines only the counters that all of gfx9 has."""
        return counters_of("gfx900" if arch == "gfx908" else arch)

    def launch(self, step: Step, workload: Sequence[str], scratch: Path) -> Launch:
        """Its filters are looser than ours, so it records more, and the reader keeps what was asked for."""
        # rocprof hands its arguments to `eval`, so it sees only plain paths, and a script quotes the workload's.
        script, settings = scratch / "workload.sh", scratch / "input.txt"
        launch = Launch([self.program, "--timestamp", "on", "-o", str(scratch / "results.csv")])
        launch.inputs[script] = f"exec {shlex.join(workload)}\n"
        if step.counters:
            lines = ["pmc: " + re.sub(r"_ACCUM\b", f" {ACCUMULATOR}", " ".join(step.counters))]
            words = [max(re.findall(r"\w*", name, re.ASCII), key=len) for name in step.kernels]
            lines += [f"kernel: {' '.join(dict.fromkeys(words))}"] * bool(words and all(words))
            lines += [] if step.last_dispatch is None else [f"range: 0:{step.last_dispatch + 1}"]
            launch.inputs[settings] = "\n".join(lines) + "\n"
            launch.command += ["-i", str(settings)]
        launch.command += ["/bin/sh", str(script)]
        return launch


@contextlib.contextmanager
def prepared(profiler: Rocprofv3, step: Step, workload: Sequence[str]) -> Iterator[list[str]]:
    """The command of a pass. Afterwards its output is in the step's folder."""
    step.folder.mkdir()
    with tempfile.TemporaryDirectory(prefix="rocmtrack-") as scratch:
        launch = profiler.launch(step, workload, Path(scratch))
        for path, content in launch.inputs.items():
            path.write_text(content)
        yield launch.command
        for results in Path(scratch).glob("results.csv"):
            shutil.move(results, step.folder)


def find_profiler(env: Environment, required: bool = True) -> Rocprofv3:
    """The one that ROCPROF names, else the newest."""
    chosen = re.sub("^rocprofiler-sdk$", "rocprofv3", env.get("ROCPROF", ""))
    if Path(chosen).name == "rocprofv2":
        raise RocmtrackError("ROCPROF names rocprofv2, whose filters do not work. Set it to rocprofv3 or rocprof.")
    names = [chosen] if chosen else ["rocprofv3", "rocprof"]
    program = next(filter(None, (find_tool(name, env) for name in names)), None)
    if required and not program:
        raise RocmtrackError(
            f"Cannot find {' or '.join(names)} on PATH or in {rocm_root(env)}/bin. "
            "Install rocprofiler-sdk, or set ROCPROF to the profiler's path."
        )
    program = program or names[0]
    return Rocprof(program) if Path(program).name in ("rocprof", "rocprofv1") else Rocprofv3(program)


def benchmark_command(program: str, results: Path) -> list[str]:
    """On the first GPU that the workload sees."""
    return [program, "-o", str(results), "-d", "0"]


def find_benchmark(env: Environment) -> str | None:
    """The program that ROOFLINE_BIN names, else the one that rocprof-compute installed for this distribution."""
    if chosen := env.get("ROOFLINE_BIN"):
        if program := find_tool(chosen, env):
            return program
        raise RocmtrackError(f"ROOFLINE_BIN is {chosen}, which is no program. Correct it, or pass --no-roof.")
    with contextlib.suppress(OSError):
        release = platform.freedesktop_os_release()
        for family in f"{release['ID']} {release.get('ID_LIKE', '')}".split():
            if found := sorted(rocm_root(env).glob(f"bin/roofline-{family}*")):
                return str(found[-1])
    return None
