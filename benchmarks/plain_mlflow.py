"""The baseline for `import`: a script that logs what a run of ours holds, with MLflow's fluent API.

`describe RUN_ID` writes the run's values down beforehand, so `log` is spared all reading and analysis.
"""

import json
import sys
from pathlib import Path

import mlflow

DESCRIPTION = Path("described.json")


def describe(run_id: str) -> None:
    parent = mlflow.get_run(run_id)
    children = mlflow.search_runs(
        [parent.info.experiment_id], f"tags.mlflow.parentRunId = '{run_id}'", output_format="list"
    )
    runs = [{"name": run.info.run_name, **run.data.to_dictionary()} for run in (parent, *children)]
    DESCRIPTION.write_text(json.dumps({"runs": runs, "files": mlflow.artifacts.download_artifacts(run_id=run_id)}))


def log() -> None:
    import matplotlib.pyplot as plt

    described = json.loads(DESCRIPTION.read_text())
    parent, *children = described["runs"]
    mlflow.set_experiment("plain")
    with mlflow.start_run(run_name=parent["name"]):
        mlflow.log_params(parent["params"])
        mlflow.log_metrics(parent["metrics"])
        figure, axes = plt.subplots(layout="tight")
        axes.barh([child["name"] for child in children], [child["metrics"]["time/total_us"] for child in children])
        mlflow.log_figure(figure, "time.svg")
        mlflow.log_artifacts(described["files"])
        for child in children:
            with mlflow.start_run(run_name=child["name"], nested=True):
                mlflow.log_params(child["params"])
                mlflow.log_metrics(child["metrics"])


describe(sys.argv[2]) if sys.argv[1] == "describe" else log()
