"""Names of kernels and counters, which each profiler spells its own way."""

import re
from collections.abc import Container, Sequence
from functools import lru_cache, reduce
from itertools import accumulate

from rocmtrack.model import UNKNOWN
from rocmtrack.phrases import shortened

# Counters that hold a level, such as the waves in flight. What is wanted is their sum over cycles, `<name>_ACCUM`.
LEVELS = ("SQ_LEVEL_WAVES", "SQ_IFETCH_LEVEL", "SQ_INST_LEVEL_LDS", "SQ_INST_LEVEL_SMEM", "SQ_INST_LEVEL_VMEM")
ACCUMULATOR = "SQ_ACCUM_PREV_HIRES"

_DESCRIPTORS = (" [clone .kd]", " (.kd)", ".kd")
_COUNTS = re.compile(
    r"(?!WAVE_|.*_(UTIL|NUM)$|MAX_)[A-Z0-9]+_[A-Z0-9_]+(_sum)?|FetchSize|WriteSize|Wavefronts|MemWrites32B"
)
_LENGTH = re.compile(r"(?<![ST\d])[1-9]\d?(?=[A-Za-z_])(?!E)")
_LONGEST_LABEL = 72


def kernel_name(spelled: str | None) -> str:
    """The same for rocprof, rocprofv2 and rocprofv3."""
    return reduce(str.removesuffix, _DESCRIPTORS, spelled or "").replace("\xa0", " ").strip() or f"{UNKNOWN}kernel"


@lru_cache(maxsize=4096)
def kernel_label(name: str) -> str:
    """Without the return type, the namespaces and the arguments."""
    short = (_mangled_label(name) if name.startswith("_Z") else _plain_label(name[:2000])) or name
    return shortened(short, _LONGEST_LABEL)


def _plain_label(name: str) -> str:
    name = re.sub(r"^void |\(anonymous namespace\)::|\b\w{1,40}::|\([\w:]{1,60}\)(?=-?\d)", "", name)
    depths = accumulate((character == "<") - (character == ">") for character in name)
    return name[: next((place for place, depth in enumerate(depths) if not depth and name[place] == "("), None)].strip()


def _mangled_label(name: str) -> str:
    """The function, and the first names among its template's arguments."""
    runs: list[str] = []  # the last name of each run of nested names
    end = 0
    while len(runs) < 4 and (length := _LENGTH.search(name, end)):
        if length.start() == end:
            runs.pop()
        end = length.end() + int(length[0])
        runs.append(name[length.end() : end])
        if len(runs) == 1 and not re.match(r"[I\d]", name[end:]):
            break
    return f"{runs[0]}<{', '.join(runs[1:])}, …>" if len(runs) > 1 else "".join(runs)


def words_in(given: str | Sequence[str] | None) -> list[str]:
    """Names as a list, or as text with commas or spaces between them."""
    return ",".join([given] if isinstance(given, str) else given or ()).replace(",", " ").split()


def spelled_in(counter: str, available: Container[str]) -> str | None:
    """The L2's memory interface is `TCC_EA_` or `TCC_EA0_`, by arch and by ROCm version."""
    for name in (counter, counter.replace("TCC_EA_", "TCC_EA0_"), counter.replace("TCC_EA0_", "TCC_EA_")):
        if name in available:
            return name
    return None


def is_channel(counter: str) -> bool:
    return counter.endswith("]")


def is_count(counter: str) -> bool:
    """Whether its values add up over dispatches. A profiler's derived percentages and averages do not."""
    return bool(_COUNTS.fullmatch(counter))
