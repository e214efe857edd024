"""Start-up, and importing a small log beside a plain MLflow script that logs the same."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.capture import write_log
from benchmarks.harness import Bench, Row, api, cli, mlflow_run, python


def rows(bench: Bench) -> Iterator[Row]:
    yield Row("`--help`", bench.time(cli("--help")), "`import mlflow`", bench.time(python("import mlflow")), goal=5)

    log = write_log(bench.folder / "small.log", problems=20, megabytes=0.2)
    bench.once(cli("import", log, "--name", "model"))
    bench.once(api("import json; print(rocmtrack.load('model').run_id, file=open('model.id', 'w'), end='')"))
    plain_script = [sys.executable, Path(__file__).with_name("plain_mlflow.py")]
    bench.once([*plain_script, "describe", (bench.folder / "model.id").read_text()])
    plain = bench.time([*plain_script, "log"])
    ours = bench.time(lambda n: cli("import", log, "--set", f"cli={n}"))
    yield Row("`import`, small log, CLI", ours, "plain MLflow script", plain, goal=1.5)
    ours = bench.time(lambda n: api(f"rocmtrack.import_('{log}', params={{'api': {n}}})"))
    yield Row("`import`, small log, API", ours, "plain MLflow script", plain)
    yield Row("`import`, small log, `mlflow run`", bench.time(mlflow_run("import", path=log)))
    yield Row("`list`", bench.time(cli("list")))
    yield Row("`show` of a run", bench.time(cli("show", "model")))
    yield Row("`rocmtrack.log`, 1,000 cases", bench.time(api("rocmtrack.log({f'op{n}': n + 1 for n in range(1000)})")))
