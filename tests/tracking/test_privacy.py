import gzip
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocmtrack.privacy import Secrets, mask
from rocmtrack.tracking import limits
from rocmtrack.tracking.artifacts import write_artifact
from tests.tracking.runs import everything_in

TOKEN = "t0ps3cr3t-Value"


@pytest.mark.parametrize(
    "text",
    [
        *("--token {}", "--hf-token={}", "--api_key '{}'", "HF_TOKEN={} python", "MY_KEY={}", "DB_PASS={}"),
        *('{{"password": "{}"}}', "https://me:{}@host/x", "postgresql://me:a/{}@db:5432/x", "http://a@b.c:{}@host"),
        *("-H 'Authorization: Bearer {}'", "https://host/x?access_token={}&b=1"),
    ],
)
def test_a_secret_is_masked(text):
    assert TOKEN not in mask(text.format(TOKEN))


@pytest.mark.parametrize(
    "text",
    ["--max-tokens 4096", "--tokenizer llama", "http://host:5000/a@b", "ssh://git@host/x", "task-0123456789abcdefg"],
)
def test_ordinary_text_stays(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    "encode", [str.encode, lambda text: text.encode("utf-16"), lambda t: gzip.compress(t.encode())]
)
@pytest.mark.parametrize("offset", [0, (1 << 18) - 5, 3 << 20])
def test_a_known_secret_is_found_anywhere_in_a_file(monkeypatch, encode, offset):
    monkeypatch.setenv("SERVICE_TOKEN", TOKEN)
    Path("source").write_bytes(encode("x" * offset + TOKEN + " end"))

    write_artifact(Path("source"), Path("stored"), f"{TOKEN}.txt", Secrets())

    stored = everything_in("stored").replace(b"\0", b"")
    assert TOKEN.encode() not in stored and stored.endswith(b"*" * len(TOKEN) + b" end")


@given(st.text(max_size=300))
def test_mlflow_takes_every_key(name):
    from mlflow.utils.validation import _validate_metric_name, _validate_param

    _validate_metric_name(limits.key(name))
    assert _validate_param(limits.key(name), "").key == limits.key(name)
