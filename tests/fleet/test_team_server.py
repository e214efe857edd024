"""deploy/team-server with the real PostgreSQL, SeaweedFS and MLflow's login."""

import json
import subprocess
from pathlib import Path

import pytest
from mlflow import MlflowClient

import rocmtrack
from tests.fleet.servers import TEAM_SERVER, Proxy, crowd, free_port, team_server
from tests.tracking.runs import LOG, active, assert_whole, everything_in, log_file, named, waiting, workload

PASSWORDS = {"first": "first-user-password", "second": "second-user-password"}


@pytest.fixture(scope="module")
def address(team_folder):
    """The users are added before a restart, so every test shows that the state lasts."""
    port = free_port()
    with team_server(team_folder, port):
        for user, password in PASSWORDS.items():
            subprocess.run([*TEAM_SERVER, "add-user", team_folder, user], input=password, text=True, check=True)
    with team_server(team_folder, port) as address:
        yield address


@pytest.fixture
def log_in(monkeypatch):
    def as_user(user, password=None):
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", user)
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", password or PASSWORDS[user])

    return as_user


@pytest.fixture
def team(address, log_in, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    log_in("first")
    return MlflowClient(address)


def test_teammates_share_an_experiment_and_its_files(cli, team, log_in):
    parent = rocmtrack.capture(workload(), name="by-first", experiment="shared")
    assert parent.files["miopen.log"].read_text() == LOG
    log_in("second")

    rocmtrack.import_(log_file(), name="by-second", parent=parent.uid)

    assert rocmtrack.load("by-first").files["miopen.log"].read_text() == LOG
    assert cli("compare", "by-first", "by-second", "--json").json["matched"] == 3
    nested = assert_whole(team, "by-second")
    assert nested.info.artifact_uri.startswith("mlflow-artifacts:")
    assert nested.data.tags["mlflow.parentRunId"] == parent.run_id
    assert cli("delete", "by-first").status == 0
    assert not active(team, "run_name LIKE 'by-%'")


def test_32_processes_that_record_at_once_all_land_once(team):
    result = crowd(32, "capture", "--name=crowd-{n}", "--experiment=crowd", "--", *workload())

    assert (result.status, waiting()) == (0, []), result.err
    for number in range(32):
        assert_whole(team, f"crowd-{number}")
    assert len(team.search_runs([team.get_experiment_by_name("crowd").experiment_id])) == 32 * 4


def test_a_wrong_password_is_named_and_the_run_waits(cli, team, log_in):
    log_in("first", "not-the-password")

    result = cli("import", log_file(), "--name", "locked-out")

    assert (result.status, "refused the login" in result.err, len(waiting())) == (0, True, 1), result
    log_in("first")
    assert cli("sync").status == 0
    assert_whole(team, "locked-out")


def test_a_rejected_host_is_named_and_the_run_waits(cli, team, address, monkeypatch):
    with Proxy(address) as proxy:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", proxy.uri)
        proxy.host = "unlisted-name"

        result = cli("capture", "--name", "misnamed", "--", *workload())

        assert (result.status, "rejected the host name" in result.err, len(waiting())) == (0, True, 1), result
        proxy.host = "gpu-head"
        assert cli("sync").status == 0
    assert_whole(team, "misnamed")


def test_no_token_reaches_the_outbox_the_store_or_an_export(cli, team, address, team_folder, monkeypatch):
    import psycopg2

    in_environment, in_arguments, in_uri = "environment-token-1", "argument-token-22", PASSWORDS["first"]
    for name in ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("HF_TOKEN", in_environment)
    monkeypatch.setenv("MIOPEN_CUSTOM_CACHE_DIR", f"cache/{in_environment}")
    command = [*workload('echo "$HF_TOKEN $2 $MLFLOW_TRACKING_URI" >&2'), "--api-key", in_arguments]
    with Proxy(address) as proxy:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", proxy.uri.replace("://", f"://first:{in_uri}@"))
        proxy.fault = "500"
        printed = cli("capture", "--name", "secretive", "--keep-output", "--", *command).out
        outbox = everything_in(".home")
        proxy.fault = None
        assert cli("sync").status == 0
        export = everything_in(rocmtrack.export("secretive"))
        stored = MlflowClient(proxy.uri.replace("://", f"://first:{in_uri}@"))
        artifacts = everything_in(
            stored.download_artifacts(named(stored, "secretive").info.run_id, "", Path.cwd() / ".home")
        )
    state = json.loads((team_folder / "state.json").read_text())
    database = psycopg2.connect(f"postgresql://mlflow:{state['keys']['db']}@127.0.0.1:{state['ports']['db']}/postgres")
    with database, database.cursor() as cursor:
        cursor.execute("SELECT database_to_xml(false, false, '')")
        rows = cursor.fetchone()[0].encode()
    database.close()

    for place in (outbox, export, artifacts, rows):
        assert b"--api-key ***" in place
    everything = b"".join([outbox, export, artifacts, rows, printed.encode()])
    assert [token for token in (in_environment, in_arguments, in_uri) if token.encode() in everything] == []
