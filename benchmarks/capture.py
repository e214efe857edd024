"""Reading logs and find-dbs, and what `capture` costs a workload. The inputs are generated, with made-up times."""

import random
import shlex
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Bench, Row, Timing, api, cli, mlflow_run, python

BARE_LOOP = r"""
import re, sys
pattern = re.compile(sys.argv[2])
with open(sys.argv[1]) as log:
    print(sum(1 for line in log if pattern.search(line)))
"""
# The first takes each of MIOpen's lines apart. The second is the least that a loop can do: it looks for one phrase.
LINE_PATTERN = r"MIOpen\(HIP\)[^:]*: (\w+) \[(\w*)\] (.*)"
PHRASE_PATTERN = r"Chosen Algorithm: (.+) , (\d+), (\S+)"
# Computes for about 0.1 ms between convolutions, and logs each as MIOpen does: one write for each record.
WORKLOAD = """
import os, sys, time
records = open(sys.argv[1], "rb").readlines()
started = time.perf_counter()
for step in range(int(sys.argv[2])):
    sum(range(5000))
    for line in range(step * 4, step * 4 + 4):
        os.write(2, records[line % len(records)])
open("workload.time", "w").write(f"{time.perf_counter() - started} {time.time()}")
"""


def _shape(rng: random.Random) -> tuple[int, int, int, int]:
    return rng.randrange(1, 257), rng.randrange(1, 2049), rng.randrange(3, 225), rng.randrange(1, 2049)


def write_log(path: Path, problems: int, megabytes: float, clocked: bool = False) -> Path:
    """A training run: a Find for each problem, then steps that call them all. `clocked` adds the elapsed time."""
    rng = random.Random(problems)
    finds, step = [], []
    for n, c, size, k in (_shape(rng) for _ in range(problems)):
        shape = f"-n {n} -c {c} -H {size} -W {size} -k {k} -y 3 -x 3 -p 1 -q 1 -u 1 -v 1 -l 1 -j 1"
        command, ms = f"./bin/MIOpenDriver convfp16 {shape} -m conv -g 1 -F 1 -t 1", round(rng.uniform(0.01, 9), 4)
        finds += [
            f"Command [LogCmdFindConvolution] {command}",
            "Info [FindConvFwdAlgorithm] requestAlgoCount = 1, workspace = 0",
            f"Info [EvaluateInvokers] GemmFwdRest: : {ms} < 3.40282e+38",
            f"Info [FillFindReturnParameters] FW Chosen Algorithm: GemmFwdRest , 0, {ms}",
        ]
        step += [
            "Info [get_device_name] Raw device name: gfx942:sramecc+:xnack-",
            "Info [SetStream] stream: 0, device_id: 0",
            f"Command [LogCmdConvolution] {command}",
            "Info [ConvolutionForward] algo = 0, workspace = 0",
        ]

    def lines(records: list[str]) -> str:
        clocks = (f"{rng.expovariate(2):8.3f}" if clocked else "" for _ in records)
        return "".join(f"4242 MIOpen(HIP){clock}: {record}\n" for clock, record in zip(clocks, records, strict=True))

    with path.open("w") as log:
        log.write(lines(finds))
        steps = lines(step * (200 if clocked else 1))
        while log.tell() < megabytes * 1e6:
            log.write(steps)
    return path


def write_find_db(path: Path, records: int) -> Path:
    shapes, times = random.Random(records), random.Random(path.name)
    solvers = ("GemmFwdRest", "ConvBinWinogradRxSf2x3g1", "ConvOclDirectFwd", "ConvHipImplicitGemmGroupFwdXdlops")
    with path.open("w") as database:
        for n, c, size, k in (_shape(shapes) for _ in range(records)):
            entries = (f"{solver}:{times.uniform(0.01, 9):.6g},0,miopenConvolutionFwdAlgoGEMM" for solver in solvers)
            database.write(
                f"{c}-{size}-{size}-3x3-{k}-{size}-{size}-{n}-1x1-1x1-1x1-0-NCHW-FP16-F={';'.join(entries)}\n"
            )
    return path


def _workload_times(bench: Bench, command: list) -> tuple[Timing, Timing]:
    """How long the workload itself took, and how long the command went on after it; the least of each."""
    times = []
    for _ in range(bench.repeats):
        bench.once(command)
        seconds, ended = map(float, (bench.folder / "workload.time").read_text().split())
        times.append((seconds, time.time() - ended))
    return Timing(min(own for own, _ in times)), Timing(min(after for _, after in times))


def rows(bench: Bench) -> Iterator[Row]:
    small = write_log(bench.folder / "small.log", problems=60, megabytes=1)
    yield Row("`show`, 1 MB log", bench.time(cli("show", small)))
    for clocked in (False, True):
        log = write_log(bench.folder / "large.log", problems=500, megabytes=1000, clocked=clocked)
        what = "`show`, 1 GB log" + " with clock readings" * clocked
        ours = bench.time(cli("show", log))
        for sought, pattern in (("line", LINE_PATTERN), ("phrase", PHRASE_PATTERN)):
            yield Row(what, ours, f"loop, regex for a {sought}", bench.time(python(BARE_LOOP, log, pattern)), 1 / 1.5)
    log = write_log(bench.folder / "large.log", problems=500, megabytes=100)
    yield Row("`import`, 100 MB log", bench.time(lambda n: cli("import", log, "--set", f"n={n}")))
    base, new = (write_find_db(bench.folder / f"{gpu}.HIP.fdb.txt", 200_000) for gpu in ("gfx90a68", "gfx942130"))
    yield Row("`import`, find-db of 200,000", bench.time(lambda n: cli("import", base, "--set", f"n={n}")))
    yield Row("`compare`, two find-dbs of 200,000", bench.time(cli("compare", base, new)))

    workload = list(map(str, python(WORKLOAD, small, "60000")))
    to_file, _ = _workload_times(bench, ["sh", "-c", f"{shlex.join(workload)} 2>plain.log"])
    wrapped, after = _workload_times(bench, list(cli("capture", "--", *workload)))
    yield Row("workload under `capture`", wrapped, "the same, logging to a file", to_file, goal=1 / 1.03)
    yield Row(
        "`capture`, after that workload and its 25 MB of log",
        after,
        "`import mlflow`",
        bench.time(python("import mlflow")),
        goal=3,
    )
    short = [*workload[:-1], "500"]
    yield Row("`capture` of a 0.1 s workload, CLI", bench.time(cli("capture", "--", *short)))
    yield Row("`capture` of a 0.1 s workload, API", bench.time(api(f"rocmtrack.capture({short!r})")))
    yield Row(
        "`capture` of a 0.1 s workload, `mlflow run`", bench.time(mlflow_run("capture", command=shlex.join(short)))
    )
