import shutil

import pytest

from tests.att.doubles import build_decoder, install_rocprofv3
from tests.support import require


@pytest.fixture(autouse=True)
def no_decoder_of_this_machine(monkeypatch):
    for name in ("ROCPROF_TRACE_DECODER_LIB", "ROCPROF_ATT_LIBRARY_PATH"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def traces(corpus):
    return corpus / "att"


@pytest.fixture(scope="session")
def decoder(tmp_path_factory):
    require(shutil.which("cc"), "a C compiler")
    return build_decoder(tmp_path_factory.mktemp("decoder"))


@pytest.fixture
def rocprofv3(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", install_rocprofv3(tmp_path / ".bin"))
