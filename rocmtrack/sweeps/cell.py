"""Setting up the place where a cell runs: its folder, container, variables, ROCm and device.

Paths and the container's command are worked out here, as a node differs from the machine that submits to it.
"""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from rocmtrack.process import own_module

_PROGRAM = "rocmtrack.cli.cell"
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
    return [*own_module(_PROGRAM), str(order_file)]


def container_command(image: str, workdir: str, home: str) -> list[str]:
    """As the user, so that the outbox stays theirs, with the GPUs and the two folders that a job needs."""
    folders = list(dict.fromkeys([workdir, home]))
    if image.endswith(".sif") or "://" in image:
        return ["apptainer", "exec", "--rocm", *(f"--bind={folder}" for folder in folders), image]
    devices = [device for device in _GPU_DEVICES if os.path.exists(device)]
    groups = sorted({device.stat().st_gid for device in [*map(Path, devices), *Path("/dev/dri").glob("*")]})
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
        os.execvp(command[0], [*command, "python3", "-m", _PROGRAM, order_file, "inside"])
    except OSError as error:
        sys.exit(f"rocmtrack: Cannot start {command[0]}: {error.strerror}. Set `container_command` in the plan.")


def _use_rocm(folder: Path) -> None:
    if not folder.is_dir():
        sys.exit(f"rocmtrack: {folder} is no folder on {os.uname().nodename}. Check `rocm` in the plan.")
    os.environ["ROCM_PATH"] = str(folder)
    for name, part in (("PATH", "bin"), ("LD_LIBRARY_PATH", "lib")):
        os.environ[name] = os.pathsep.join(filter(None, [str(folder / part), os.environ.get(name)]))


def enter(order_file: Path, in_container: bool) -> list[str]:
    """Change this process as the order says, and give the job's command line."""
    order = Order(**json.loads(order_file.read_text()))
    os.chdir(order.workdir)
    if order.values.get("container") and not in_container:
        _enter_container(order, str(order_file))
    for name, value in order.variables.items():
        os.environ.update({name: value}) if value else os.environ.pop(name, None)
    if device := order.values.get("device"):
        os.environ["HIP_VISIBLE_DEVICES"] = device
    if rocm := order.values.get("rocm"):
        _use_rocm(Path(rocm).expanduser().absolute())
    return order.arguments
