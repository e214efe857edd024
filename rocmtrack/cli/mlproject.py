"""What the MLproject's entry points run: `COMMAND name=value... [--option value]...` becomes a command line.

MLflow starts this in the project's folder, with each parameter as one word, after making the run that we are to fill.
"""

import os
import sys
from collections.abc import Sequence
from itertools import takewhile

from rocmtrack import cli, process
from rocmtrack.cli.options import runs_to_adopt
from rocmtrack.errors import RocmtrackError
from rocmtrack.progress import say

_POSITIONAL = ("path", "logic", "output", "sizes", "base")


def command_line(command: str, words: Sequence[str]) -> tuple[str, list[str]]:
    """The folder to work in, and the arguments. MLflow appends an undeclared `-P name=value` as `--name value`."""
    declared = list(takewhile(lambda word: not word.startswith("-"), words))
    values = {name: value for name, _, value in (word.partition("=") for word in declared) if value}
    arguments = [command, *(values[name] for name in _POSITIONAL if name in values)]
    if new := values.get("new"):
        arguments += [new] if os.path.exists(os.path.join(values["workdir"], new)) else process.words(new)
    if "cmd" in values:
        arguments += ["--cmd", values["cmd"]]
    undeclared = words[len(declared) :]
    for option, value in zip(undeclared[::2], undeclared[1::2], strict=False):
        option = option.replace("_", "-")
        arguments += {"true": [option], "false": []}.get(value.lower(), [option, value])
    if "options" in values:
        arguments += process.words(values["options"])
    if "command" in values:
        arguments += ["--", *process.words(values["command"])]
    return values["workdir"], arguments + ["--log"] * (command == "compare")


def main() -> None:
    try:
        workdir, arguments = command_line(sys.argv[1], sys.argv[2:])
    except RocmtrackError as error:
        say(str(error))
        sys.exit(error.exit_status)
    os.chdir(workdir)
    os.environ["PWD"] = workdir
    if run_id := os.environ.pop("MLFLOW_RUN_ID", None):
        runs_to_adopt.append(run_id)
    cli.main(arguments)


if __name__ == "__main__":
    main()
