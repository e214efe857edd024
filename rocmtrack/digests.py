"""SHA-256, for names that stand for content. Stored runs hold these, so they must not change."""

import hashlib
import json
from pathlib import Path


def digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]


def identity(*values: object, length: int = 32) -> str:
    return digest(json.dumps(values, sort_keys=True, default=str), length)


def checksum(path: Path) -> str:
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
