"""The passes of a live profile: running them in turn, and keeping those that finished for `--resume`."""

import os
import platform
import shlex
import shutil
import time
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from rocmtrack import process
from rocmtrack.errors import RocmtrackError
from rocmtrack.jobs.recording import Job
from rocmtrack.jobs.repeating import launch_until_clear
from rocmtrack.jobs.resuming import Unfinished
from rocmtrack.jobs.watching import Watch
from rocmtrack.kinds.counters import ProfileKind, planning, profilers
from rocmtrack.kinds.counters.collection import COUNTING, TIMING, Collection, read_collection
from rocmtrack.kinds.counters.files import COLLECTION
from rocmtrack.kinds.counters.profilers import Step
from rocmtrack.machine import software
from rocmtrack.model import Finding, Run
from rocmtrack.phrases import counted
from rocmtrack.progress import say

_BENCHMARK_SECONDS = 1800


@dataclass
class Request:
    """What the user asked to have measured."""

    command: list[str]
    metrics: list[str]
    blocks: list[str]
    counters: list[str]
    kernels: list[str]
    iterations: list[list[int]]
    top: int | None
    timing_only: bool

    @property
    def is_narrowed(self) -> bool:
        return bool(self.metrics or self.blocks or self.counters)

    @property
    def has_roofline(self) -> bool:
        return "roofline" in self.metrics or not (self.timing_only or self.is_narrowed)

    @property
    def filters(self) -> list[str]:
        ranges = ",".join(f"{first}-{last}" for first, last in self.iterations)
        return [f"--kernel={part}" for part in self.kernels] + [f"--dispatch={ranges}"] * bool(ranges)

    def check(self) -> None:
        if self.timing_only and (self.is_narrowed or self.top):
            raise RocmtrackError("--timing-only collects no counters. Leave it out, or the options that choose them.")
        if any(first < 1 for first, _ in self.iterations):
            raise RocmtrackError("--dispatch counts each kernel's launches from 1, so there is no launch 0.")
        planning.chosen_metrics(self.metrics)
        planning.check_names(self.blocks, self.counters)

    def plan(self, arch: str, profiler: profilers.Rocprofv3, env: process.Environment) -> list[list[str]]:
        if self.timing_only:
            return []
        if not arch:
            raise RocmtrackError("The GPU is not known, and its counters depend on it. Give --set gpu.arch=gfx942.")
        return planning.plan(arch, self.metrics, self.blocks, self.counters, profiler.counters(arch, env))


class _Stopped(Exception):
    """A pass did not end well, so no further one is started."""


class Collector:
    """Passes write to `output`, or else to the job's folder, and each finished one is then copied for `--resume`."""

    def __init__(
        self,
        job: Job,
        request: Request,
        profiler: profilers.Rocprofv3,
        env: process.Environment,
        output: Path | None,
        resume: bool,
    ) -> None:
        self._job, self._request, self._profiler, self._env = job, request, profiler, env
        self.outcome: process.Outcome | None = None
        self._findings: list[Finding] = []
        self._seconds: list[float] = []
        self._stopped = False
        way = [asdict(request), profiler.name, software.variables(env), os.getcwd(), platform.node()]
        self._unfinished = Unfinished(way, job.uid)
        self._folder, self._spare = output or job.folder, None if output else self._unfinished.folder
        self._collection = Collection(
            profiler.name, self._unfinished.key, kernels=request.kernels, iterations=request.iterations
        )
        if resume and (source := output or self._unfinished.latest()) and (source / COLLECTION).exists():
            self._resume(source)
        elif output and output.exists() and (output.is_file() or any(output.iterdir())):
            raise RocmtrackError(f"{output}: is not empty, and is never overwritten. Name another, or pass --resume.")
        self._folder.mkdir(parents=True, exist_ok=True)

    def _resume(self, source: Path) -> None:
        earlier = read_collection(source / COLLECTION)
        if earlier.request != self._collection.request:
            raise RocmtrackError(f"{source}: holds the profile of another command, host or options. Repeat those.")
        self._collection = replace(earlier, done=[name for name in earlier.done if (source / name).is_dir()])
        for name in self._collection.done if self._spare else ():
            shutil.copytree(source / name, self._folder / name)
            self._keep(name)
        if self._collection.done:
            done = counted(len(self._collection.done), "pass", "passes")
            self._findings.append(Finding("resumed", f"{done} came from an earlier, unfinished profile."))

    def collect(self, watch: Watch, repeats: int, base: Run | None, max_repeats: int, benchmark: str | None) -> None:
        version = software.tool_version(self._profiler.program, self._env)
        self._collection.params |= {"profiler.name": self._profiler.name, "profiler.version": version or ""}
        self._collection.save(self._folder)
        try:
            with process.stop_signals_interrupt():
                for number in range(1, repeats + 1):
                    self._time(number, repeats)
                probed = watch.machine.params().items()  # the profiler's own files lack the memory clock
                self._collection.params |= {name: str(value) for name, value in probed if value and "gpu." in name}
                self._collection.save(self._folder)
                if base:
                    time_again = partial(self._time, of=f"at most {max_repeats}")
                    self._findings += launch_until_clear(base, self.read, time_again, repeats, max_repeats)
                if not self._request.timing_only:
                    self._count(benchmark)
        except KeyboardInterrupt:
            self.outcome, self._stopped = process.Outcome(-2, interrupted=True), True
        except _Stopped:
            self._stopped = True

    def _time(self, number: int, of: int | str) -> None:
        self._run(Step(self._folder / f"{TIMING}{number}"), f"Timing pass {number} of {of}", 0)

    def _count(self, benchmark: str | None) -> None:
        request, plan = self._request, self._collection
        timed = self.read()
        if timed.cases.empty:
            return
        arch = timed.params.get("gpu.arch", "")
        try:
            plan.passes = plan.passes or request.plan(arch, self._profiler, self._env)
        except RocmtrackError as error:  # the times are worth recording all the same
            self._findings.append(Finding("no_counters", f"No counters were collected. {error}"))
            return
        sizes, kernels = timed.tables["sizes"], timed.cases["case"]
        recurring = kernels.isin(sizes["case"][sizes["launch"] == sizes["launch"].max()])  # a first run may tune
        plan.top = plan.top or kernels[recurring].head(request.top or 0).tolist()
        last = timed.tables["dispatches"]["dispatch"].max() if request.iterations else None
        for number, counters in enumerate(plan.passes, 1):
            folder = self._folder / f"{COUNTING}{number}"
            step = Step(folder, counters, arch, plan.top or request.kernels, request.iterations, last)
            self._run(step, f"Counter pass {number} of {len(plan.passes)}", len(plan.passes) - number + 1)
        if benchmark and any("_MOPS_" in name for counters in plan.passes for name in counters):
            self._benchmark(benchmark)

    def _run(self, step: Step, title: str, passes_left: int) -> None:
        if step.folder.name in self._collection.done:
            return
        shutil.rmtree(step.folder, ignore_errors=True)  # what a failed attempt left
        say(title + (f", about {passes_left * self._seconds[-1]:.0f} s left" if passes_left and self._seconds else ""))
        started = time.monotonic()
        with profilers.prepared(self._profiler, step, self._request.command) as command:
            self.outcome = process.run_workload(command, self._env)
        if self.outcome.returncode or self.outcome.interrupted:
            advice = "The same command with --resume goes on from there." * bool(self._collection.done)
            self._findings.append(Finding("pass_failed", f"{title} did not finish. {advice}".strip()))
            raise _Stopped
        self._seconds.append(time.monotonic() - started)
        self._collection.done.append(step.folder.name)
        self._collection.save(self._folder)
        self._keep(step.folder.name)

    def _keep(self, name: str) -> None:
        if self._spare:
            shutil.copytree(self._folder / name, self._spare / name)
            self._collection.save(self._spare)

    def _benchmark(self, program: str) -> None:
        results = self._folder / "roofline.csv"
        if results.exists():
            return
        say("Measuring the roofline's ceilings")
        try:
            outcome = process.run_tool(
                profilers.benchmark_command(program, results), self._env, timeout=_BENCHMARK_SECONDS, merge_output=True
            )
            if outcome.returncode or not results.exists():
                raise RocmtrackError(f"It {outcome}: {outcome.stdout.strip()[-200:]}")
        except RocmtrackError as error:
            results.unlink(missing_ok=True)
            message = f"{program} measured no ceilings, so they are the datasheet's. {error}"
            self._findings.append(Finding("benchmark_failed", message))

    def read(self, **shaping: Any) -> Run:
        """The passes so far. When they hold no kernel, a failed run that says so."""
        self._job.wait_for_libraries()
        from rocmtrack.kinds.counters.reading import NoDispatches

        try:
            return ProfileKind().read([self._folder], self._job.settings, **shaping)
        except NoDispatches:
            run = Run(ProfileKind.name, status="failed")
            run.log_params(self._collection.params)
            passing = " that passes the filters" * bool(self._request.filters)
            run.find("no_kernels", f"The profiler saw no kernel{passing}. Check that the workload uses the GPU.")
            return run

    def describe(self, run: Run) -> None:
        run.findings += self._findings
        if run.status == "ok" and any(finding.code == "no_counters" for finding in self._findings):
            run.status = "partial"
        counts = {"repeats": sum(name.startswith(TIMING) for name in self._collection.done), "top": self._request.top}
        run.log_params({f"profile.{name}": count for name, count in counts.items()})
        run.log_params({"profile.filters": shlex.join(self._request.filters)})
        run.log_metrics({"passes/count": len(self._collection.done)})

    def tidy(self) -> None:
        """Once the run is saved, forget what there is no more need to resume."""
        if self._spare:
            self._unfinished.forget(keep_own=self._stopped)
