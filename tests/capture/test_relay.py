"""Sorting a workload's stderr, however the pipe cuts it up."""

from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from rocmtrack.kinds.miopen.relay import Splitter

RECORD = b"MIOpen(HIP): Info [ConvolutionForward] algo = 0, workspace = 64\n"
OWN_LINES = st.lists(st.sampled_from([b"loss ", b"M", b"MIOpen", b"(", b"12 ", b"[0] ", b": ", b"\r", b"\xff"])).map(
    lambda words: b"".join(words) + b"\n"
)


@given(st.lists(st.just(RECORD) | OWN_LINES), st.lists(st.integers(0, 400)))
def test_records_go_to_the_log_and_the_rest_to_the_user(lines, cuts):
    data, splitter = b"".join(lines), Splitter(b"(?!Info)", b"host", b"rocblas_function:", False)

    parts = [splitter.split(data[start:end]) for start, end in pairwise([0, *sorted(cuts), None])]

    logged, shown, everything = map(b"".join, zip(*parts, strict=True))
    assert (logged, everything) == (RECORD * lines.count(RECORD), data)
    assert shown == b"".join(line for line in lines if line != RECORD)
