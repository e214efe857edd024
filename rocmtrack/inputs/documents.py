"""YAML documents, within limits of size, nesting and aliases."""

from pathlib import Path
from typing import Any

from rocmtrack.errors import RocmtrackError
from rocmtrack.inputs.text import read_text


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path), path)


def parse_yaml(text: str, path: Path) -> Any:
    """`path` is for the message."""
    import ryaml

    try:
        return ryaml.loads(text)
    except ValueError as error:
        raise RocmtrackError(f"{path}: is not valid YAML: {error}. Check that line.") from error
