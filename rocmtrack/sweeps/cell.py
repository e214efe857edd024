"""What runs where a cell runs: `python -m rocmtrack.sweeps.cell ORDER` sets up its place and becomes its job.

Paths and the container's command are worked out here, as a node differs from the machine that submits to it.
"""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import rocmtrack

_GPU_DEVICES = ("/dev/kfd", "/dev/dri")


@dataclass
class Order:
    """`values` are the cell's. An empty one of `variables` is unset."""

    arguments: list[str]
    variables: dict[str, str]
    values: dict[str, str]
    workdir: str
    container_command: list[str] | None


def launcher(order_file: Path) -> list[str]:
    """It finds this package even where that is not installed, as under `mlflow run`, and leaves PYTHONPATH alone."""
    root = str(Path(rocmtrack.__file__).parents[1])
    start = f"import sys; sys.path.insert(0, {root!r}); from rocmtrack.sweeps.cell import main; main()"
    return [sys.executable, "-c", start, str(order_file)]


def container_command(image: str, workdir: str, home: str) -> list[str]:
    """As the user, so that the outbox stays theirs, with the GPUs and the two folders that a job needs."""
    folders = list(dict.fromkeys([workdir, home]))
    if image.endswith(".sif") or "://" in image:
        return ["apptainer", "exec", "--rocm", *(f"--bind={folder}" for folder in folders), image]
    devices = [device for device in _GPU_DEVICES if os.path.exists(device)]
    groups = sorted({os.stat(device).st_gid for device in [*devices, *Path("/dev/dri").glob("*")]})
    visible = [name for name in ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES") if name in os.environ]
    return [
        *("docker", "run", "--rm", "--init", "--ipc=host", "--uts=host", f"--user={os.getuid()}:{os.getgid()}"),
        *(f"--device={device}" for device in devices),
        *(f"--group-add={group}" for group in groups),
        *(f"--env={name}" for name in visible),
        *(f"--volume={folder}:{folder}" for folder in folders),
        *("--env=HOME=/tmp", image),
    ]


def _enter_container(order: Order, order_file: str) -> NoReturn:
    places = {"image": order.values["container"], "workdir": order.workdir, "home": order.variables["ROCMTRACK_HOME"]}
    command = order.container_command or container_command(*places.values())
    for name, value in places.items():
        command = [word.replace(f"{{{name}}}", value) for word in command]
    try:
        os.execvp(command[0], [*command, "python3", "-m", "rocmtrack.sweeps.cell", order_file, "inside"])
    except OSError as error:
        sys.exit(f"rocmtrack: Cannot start {command[0]}: {error.strerror}. Set `container_command` in the plan.")


def _use_rocm(folder: Path) -> None:
    if not folder.is_dir():
        sys.exit(f"rocmtrack: {folder} is no folder on {os.uname().nodename}. Check `rocm` in the plan.")
    os.environ["ROCM_PATH"] = str(folder)
    for name, part in (("PATH", "bin"), ("LD_LIBRARY_PATH", "lib")):
        os.environ[name] = os.pathsep.join(filter(None, [str(folder / part), os.environ.get(name)]))


def main() -> NoReturn:
    from rocmtrack import cli

    order_file, *inside = sys.argv[1:]
    order = Order(**json.loads(Path(order_file).read_text()))
    os.chdir(order.workdir)
    if order.values.get("container") and not inside:
        _enter_container(order, order_file)
    for name, value in order.variables.items():
        os.environ.update({name: value}) if value else os.environ.pop(name, None)
    if device := order.values.get("device"):
        os.environ["HIP_VISIBLE_DEVICES"] = device
    if rocm := order.values.get("rocm"):
        _use_rocm(Path(rocm).expanduser().absolute())
    cli.main(order.arguments)


if __name__ == "__main__":
    main()
