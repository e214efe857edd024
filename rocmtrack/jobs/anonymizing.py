"""Taking hosts, users and paths out of a run."""

import math
import re
from collections.abc import Iterable, Mapping, MutableMapping

from rocmtrack.inputs.text import byte_blocks
from rocmtrack.model import File, Run
from rocmtrack.privacy import Secrets
from rocmtrack.tracking.artifacts import source_of

_PRIVATE_PARAM = re.compile(r"host\.name|slurm\..*|sweep\.(node|partition)|.*\b(serial|uuid|unique_id|hostname|user)")
_HOST_PARAMS = ("host.name", "sweep.node", "slurm.node", "slurm.nodes")
_NOBODY = {"", "root", "unknown", "user", "localhost", "host"}  # they name nobody, and are ordinary words
_PART = r"""[^\s/\\'"<>|:;,=&()\[\]{}]"""
_FOLDER = rf"{_PART}+(?: (?![-~]){_PART}+){{0,3}}"
_HOME = re.compile(rf"[/\\](?:home|Users)[/\\]+({_PART}+)")
_REPLACEMENTS = [
    (re.compile(r"(?<=://)(?!www\.w3\.org/)[^\s/'\"<>]+"), "HOST"),
    (re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[A-Za-z][\w-]*(?:\.[\w-]+)*\.[A-Za-z]{2,}\b"), "USER@HOST"),
    (re.compile(r"(?<![\w.-])[A-Za-z][\w.-]*(?= \d+ MIOpen\()"), "HOST"),  # as MIOpen starts a line under MPI
    # The folders go and the file's name stays. A folder's name may have spaces.
    (
        re.compile(rf"(?:(?<![\w.<>/*\\)\]}}:-])|(?<=\s-[A-Z])|(?<=:)(?!//[^/])|(?<=://HOST))~?(?:/+{_FOLDER}(?=/))+/"),
        "PATH/",
    ),
    (re.compile(rf"\b[A-Za-z]:(?:\\+{_FOLDER}(?=\\))+\\+"), "PATH/"),
]


class Anonymizer(Secrets):
    """Masks, besides secrets, every absolute path and the hosts and users that the runs name."""

    pattern_bytes = math.inf

    def __init__(self, runs: Iterable[Run]) -> None:
        super().__init__()
        self._names: dict[str, str] = {}
        for run in runs:
            users = [user for value in (*run.params.values(), *run.tags.values()) for user in _HOME.findall(value)]
            self._names |= dict.fromkeys([*users, run.tags.get("mlflow.user", "")], "USER")
            hosts = [run.params.get(name, "") for name in _HOST_PARAMS]
            self._names |= dict.fromkeys([*hosts, *(host.split(".")[0] for host in hosts)], "HOST")
        names = sorted((name for name in self._names.keys() - _NOBODY if not name.isdecimal()), key=len, reverse=True)
        self._named = re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, names)) or '(?!)'})(?![^\W_])")

    def mask(self, text: str) -> str:
        text = super().mask(text)
        for pattern, replacement in _REPLACEMENTS:
            text = pattern.sub(replacement, text)
        return self._named.sub(lambda match: self._names[match[0]], text)

    def strip(self, run: Run, drawn: Iterable[str]) -> list[str]:
        """Remove what masking cannot make safe, and give the names of the files that went.

        Those are binary files, and all files from a machine whose name the run does not know.
        """
        for name in drawn:
            del run.files[name]
        removed = []
        for files in (run.files, *run.case_files.values()):
            removed += _remove_unsafe(files, keep_text="host.name" in run.params)
        run.params, run.tags = _public(run.params), _public(run.tags)
        return removed


def _public(values: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in values.items() if not _PRIVATE_PARAM.fullmatch(name)}


def _remove_unsafe(files: MutableMapping[str, File], keep_text: bool) -> list[str]:
    unsafe = [name for name in files if not keep_text or _is_binary(files[name])]
    for name in unsafe:
        del files[name]
    return unsafe


def _is_binary(file: File) -> bool:
    source = source_of(file)
    return source is None or b"\0" in next(byte_blocks(source), b"")
