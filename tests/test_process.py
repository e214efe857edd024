import signal

from rocmtrack import process


def test_a_stop_signal_that_comes_while_the_workload_starts_is_passed_on(monkeypatch):
    start, missed = process.start, []

    def start_and_be_stopped(*arguments, **options):
        child = start(*arguments, **options)
        signal.raise_signal(signal.SIGTERM)
        return child

    monkeypatch.setattr(process, "start", start_and_be_stopped)
    with process.handling([signal.SIGTERM], lambda number, _frame: missed.append(number)):
        outcome = process.run_workload(["sleep", "5"])

    assert (outcome.exit_status, outcome.interrupted, missed) == (143, True, [])
