"""Reading saved logs, in the forms in which people keep them."""

import bz2
import gzip
import lzma
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rocmtrack
from rocmtrack.inputs import text as text_input
from tests.capture.logs import call, case, find, info, summary, text
from tests.support import codes

CLEAN = text(find(8), call(8) * 3, find(9, "GemmBwdRest", 0.5, direction=2), call(9, 2))
EXPECTED = {8: ("GemmFwdRest", 250, 3), 9: ("GemmBwdRest", 500, 1)}


def load(content, name="train.log", **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return rocmtrack.load(name, **options)


def prefixed(prefix, lines):
    return [prefix + line for line in lines]


def test_a_case_has_its_rate_workspace_and_total():
    run = load(CLEAN)

    first = run.cases.iloc[0]
    assert (first.case, first.total_us, first.workspace_bytes, first.basis) == (case(8), 750, 64, "measured")
    assert first.gflops == pytest.approx(2 * 8 * 4 * 6 * 9 * 64 / 250e-6 / 1e9)
    assert run.metrics["time/total_us"] == 1250
    assert run.files["commands.txt"].decode().splitlines() == [f"MIOpenDriver {c} -t 1" for c in (case(8), case(9, 2))]
    assert not run.findings


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(CLEAN.replace("\n", "\r\n").encode(), id="crlf"),
        pytest.param(CLEAN.encode("utf-8-sig"), id="bom"),
        pytest.param(CLEAN.replace("\n", "\r\n").encode("utf-16"), id="powershell"),
        pytest.param(b"caf\xe9 \xff\n" + CLEAN.encode(), id="other bytes"),
        pytest.param(gzip.compress(CLEAN.encode()), id="gzip"),
        pytest.param(bz2.compress(CLEAN.encode()), id="bzip2"),
        pytest.param(lzma.compress(CLEAN.encode()), id="xz"),
        pytest.param(CLEAN.replace("MIOpen(", "\x1b[31mMIOpen(").replace("\n", "\x1b[0m\n"), id="colour"),
        pytest.param("My notes\n\n" + CLEAN.replace("\n", " \n\n"), id="title and blanks"),
        pytest.param("loading shards\n" * 100_000 + CLEAN, id="late start"),
        pytest.param(CLEAN.replace("(HIP):", "(HIP)1234.567 (2026-01-01T10:00:00.123Z):"), id="elapsed and date"),
        pytest.param(CLEAN.replace("(HIP):", "(OpenCL)   0.007:"), id="opencl"),
        pytest.param(CLEAN.replace("./bin/MIOpenDriver", "MIOpenDriver.exe"), id="windows"),
        pytest.param(
            "".join(f"2026-01-01T10:00:{n:02}.5Z {line}\n" for n, line in enumerate(CLEAN.splitlines())), id="ci clock"
        ),
        pytest.param(
            "".join(f"\rEpoch 1: {n}%|# | {n}/99 [00:0{n}<?]77 {line}\n" for n, line in enumerate(CLEAN.splitlines())),
            id="progress bar",
        ),
        pytest.param(CLEAN.rstrip("\n"), id="no final line end"),
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(saved):
    run = load(saved, "my trainíng log")

    assert (summary(run), run.findings) == (EXPECTED, [])


@pytest.mark.parametrize(
    "prefixes",
    [
        ("101 ", "102 "),
        ("node1 7 ", "node2 7 "),
        ("[default0]:", "[default1]:"),
        ("[rank0]: 7 ", "[rank1]: 7 "),
        ("[1,0]<stderr>:", "[1,1]<stderr>:"),
        (" 0: ", "11: "),
        ("gpu-a: ", "gpu-b: "),
        ("worker-1  | ", "worker-2  | "),
        ("(Trainer pid=5) ", "(Trainer pid=6) "),
    ],
)
def test_interleaved_ranks_keep_their_own_choices(prefixes):
    first = prefixed(prefixes[0], find(8, "A", 1) + call(8))
    second = prefixed(prefixes[1], find(9, "B", 2) + call(9))

    run = load(text(*zip(first, second, strict=True)))

    assert summary(run) == {8: ("A", 1000, 1), 9: ("B", 2000, 1)}
    assert run.tables["streams"]["stream"].tolist() == [prefix.strip() for prefix in prefixes]


def test_ranks_that_disagree_are_a_finding_and_their_calls_add_up():
    ranks = [("1 ", "A", 1), ("2 ", "B", 9), ("3 ", "A", 2), ("4 ", "A", 3)]

    run = load(text(*(prefixed(tid, find(8, solver, ms) + call(8)) for tid, solver, ms in ranks)))

    assert summary(run) == {8: ("A", 2000, 4)}
    assert codes(run) == ["ranks_disagree"]


def test_a_folder_of_logs_is_one_run_with_the_machine_beside_them(tmp_path):
    (tmp_path / "job").mkdir()
    for rank in "01":
        (tmp_path / f"job/rank{rank}.err").write_text(CLEAN)
    (tmp_path / "job/versions.txt").write_text("AMDSMI Tool: 25.3 | ROCm version: 6.4.2\n")
    (tmp_path / "job/train.py").write_text("print('hello')\n")

    run = rocmtrack.load("job")

    assert summary(run) == {8: ("GemmFwdRest", 250, 6), 9: ("GemmBwdRest", 500, 2)}
    assert run.params["rocm.version"] == "6.4.2"


def test_a_find_without_a_command_takes_the_next_call_as_a_guess():
    run = load(text(find(8)[1:], call(8)))

    assert (summary(run), codes(run)) == ({8: ("GemmFwdRest", 250, 1)}, ["guessed_problem"])


def test_find_2_prints_no_chosen_line_so_its_fastest_solver_wins():
    timings = [info("EvaluateInvokers", f"{solver}: : {ms} < 9") for solver, ms in (("A", 3), ("B", 1), ("C", 2))]

    run = load(text(find(8)[:1], timings, call(8)))

    assert (summary(run), run.findings) == ({8: ("B", 1000, 1)}, [])
    assert run.tables["rivals"]["solver"].tolist() == ["B", "C", "A"]


@pytest.mark.parametrize(
    ("before", "ms", "settings"),
    [
        ([info("", "MIOPEN_FIND_MODE = FAST(2)")], 38.58, {}),
        ([], 20, {}),
        ([], 38.58, {"env.MIOPEN_DEBUG_FORCE_IMMED_MODE_FALLBACK": "1"}),
    ],
)
def test_an_estimate_has_no_rate_total_or_cost(before, ms, settings):
    run = load(text(before, find(ms=ms, measured=False), call()), params=settings)

    assert run.cases["basis"].tolist() == ["estimated"]
    assert run.cases[["gflops", "total_us", "cost"]].isna().all(axis=None)


def test_other_operations_are_counted():
    line = "MIOpen(HIP): Command [LogCmdBNorm] ./bin/MIOpenDriver bnorm -n 2 -c 3 -H 4 -W 4 -m 1 --forw 1 -b 0"

    cases = load(text([line] * 5)).cases

    assert cases[["case", "op", "calls"]].values.tolist() == [[line.partition("Driver ")[2], "bnorm", 5]]


@pytest.mark.parametrize("cut", range(46, len(call()[0])))
def test_a_command_cut_short_never_becomes_another_problem(cut):
    run = load(CLEAN + call(8)[0][:cut])

    assert (summary(run), codes(run)) == (EXPECTED, ["skipped_lines"])


def test_a_time_that_may_be_cut_short_is_not_used():
    run = load(text(find(ms=12.5, measured=False))[: -len("2.5\n")])

    assert run.cases["time_us"].isna().all()
    assert "cut_short" in codes(run)


def test_a_last_time_that_an_earlier_line_confirms_is_used():
    run = load(text(find(ms=12.5)).rstrip())

    assert (run.cases["time_us"].tolist(), run.findings) == ([12500], [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"epoch 1 done\n", "no MIOpen lines"),
        (bytes(range(256)) * 9, "nothing that rocmtrack knows"),
        (gzip.compress(CLEAN.encode())[:-20], "cut short"),
    ],
)
def test_bad_input_names_the_file_and_the_cause(cli, content, cause):
    Path("bad.log").write_bytes(content)

    result = cli("show", "bad.log")

    assert result.status == 2
    assert "bad.log" in result.err and cause in result.err


def test_an_endless_line_is_refused(monkeypatch):
    monkeypatch.setattr(text_input, "MAX_LINE_CHARACTERS", 1 << 20)

    with pytest.raises(rocmtrack.RocmtrackError, match="line of over 1 million"):
        load(CLEAN + "x" * (2 << 20))


_PIECES = st.sampled_from([*CLEAN.splitlines(), info("ConvolutionForwardImmediate", "solver_id = A, workspace = 0")])
_DAMAGED = st.builds(
    lambda line, at, junk: line[:at] + junk + line[at + 1 :], _PIECES, st.integers(0, 170), st.text(max_size=4)
)


@given(st.lists(_PIECES | _DAMAGED, max_size=25))
def test_any_damage_still_gives_a_run_with_distinct_cases(lines):
    run = load(text(find(77), lines))

    assert run.cases["case"].is_unique
    assert choice_of(run, case(77)) == "GemmFwdRest"


def choice_of(run, name):
    return run.cases.set_index("case").loc[name, "choice"]
