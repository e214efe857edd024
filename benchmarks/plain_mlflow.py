"""What a plain MLflow script would do to log a run: `plain_mlflow.py ENTRY`, where ENTRY is a folder of the outbox.

It is handed the parsed values and the finished files, so it only draws the bar charts and logs.
"""

import csv
import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import mlflow


def log_values(values):
    mlflow.log_params(values["params"])
    mlflow.log_metrics(values["metrics"])


def draw(cases, name):
    figure, axes = plt.subplots(figsize=(9, 5))
    axes.barh([case["case"][:58] for case in cases], [float(case["total_us"] or 0) for case in cases])
    figure.tight_layout()
    mlflow.log_figure(figure, name)
    plt.close(figure)


def main(entry):
    artifacts = entry / "artifacts"
    run = json.loads((artifacts / "run.json").read_text())
    with (artifacts / "cases.csv").open() as table:
        cases = list(csv.DictReader(table))
    mlflow.set_experiment("plain")
    with mlflow.start_run(run_name=run["name"], tags=run["tags"]):
        log_values(run)
        for file in filter(Path.is_file, artifacts.rglob("*")):
            if file.suffix == ".svg":
                draw(cases[:15], f"plots/{file.name}")
            else:
                mlflow.log_artifact(file)
        for number, child in enumerate(json.loads((entry / "entry.json").read_text())["children"]):
            with mlflow.start_run(run_name=child["name"], nested=True):
                log_values(child)
                for file in entry.glob(f"children/{number}/*"):
                    mlflow.log_artifact(file)


main(Path(sys.argv[1]))
