"""Keeping tokens and passwords out of whatever is stored."""

import html
import json
import os
import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote, unquote

MASK = "***"

# The name ends in one of these, so `--hf-token` is a secret and `--max-tokens` and `--tokenizer` are not.
_SECRET_WORD = r"(?:token|secret|passw(?:or)?d|passphrase|credentials?|(?:api|access|secret|private|wandb)[-_]?key)"
_SECRET_ENDING = r"_(?:KEY|PASS|PWD|PAT|AUTH)"
_SECRET_NAME = re.compile(
    rf"(?:{_SECRET_WORD}|{_SECRET_ENDING})(?:_ID|_?\d+)?$|(?:^|_)(?:TOKEN|SECRET|PASSWORD)_", re.IGNORECASE
)
_SECRET_KEY = re.compile(rf"{_SECRET_WORD}$", re.IGNORECASE)
_VALUE = r"""(?P<secret>(?<=')[^'\n]+|(?<=")[^"\n]+|[^\s'"&,;]+)"""
_URI_PASSWORD = re.compile(r"""://[^/\s:]{0,200}:(?!\d+/)(?P<secret>[^/\s]{1,4096}|[^\s'"@]{1,200})@""")
_SECRET_PATTERNS = [
    _URI_PASSWORD,
    re.compile(rf"""{_SECRET_ENDING}=['"]?{_VALUE}"""),
    re.compile(r"://(?P<secret>[^/\s:@]{16,})@"),
    re.compile(rf"""{_SECRET_WORD}(?:=|"?: ?(?=")|\\": ?\\)['"]?{_VALUE}""", re.IGNORECASE),
    re.compile(rf"""(?<![\w-])--?[\w.-]{{0,40}}{_SECRET_WORD} +(?!-)['"]?{_VALUE}""", re.IGNORECASE),
    re.compile(r"(?:Bearer|Authorization: \w+) (?P<secret>[\w.~+/=-]{8,})"),
    re.compile(r"\b(?P<secret>(?:hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[abp]-|AKIA)[A-Za-z0-9-]{16,}[\w-]*)"),
]
# Lower-case text that each pattern needs: a quick test spares large files the patterns.
_HINTS = ("://", "token", "secret", "passw", "passphrase", "credential", "key", "bearer", "authorization")
_HINTS_OF_NAMES = ("_pass=", "_pwd=", "_pat=", "_auth=")
_HINTS_OF_TOKENS = ("hf_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "sk-", "xox", "akia")
_SHORTEST_LITERAL = 8  # replacing a shorter value everywhere would damage ordinary data


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def mask(text: str) -> str:
    """Hide what looks like a secret in a command, a URI or any other text."""
    lowered = text.lower()
    if not any(hint in lowered for hint in _HINTS + _HINTS_OF_NAMES + _HINTS_OF_TOKENS):
        return text
    for pattern in _SECRET_PATTERNS:
        text = pattern.sub(_without_secret, text)
    return text


def _without_secret(match: re.Match[str]) -> str:
    start, end = (position - match.start() for position in match.span("secret"))
    return match[0][:start] + MASK + match[0][end:]


class Secrets:
    """The secrets in this environment and in `texts`, to be hidden wherever they turn up again."""

    pattern_bytes: float = 1 << 20  # commands stand near a file's start; further on, only known values are looked for

    def __init__(self, texts: Iterable[str] = ()) -> None:
        variables = os.environ.copy()
        self.values: list[str] = []
        self._add(value for name, value in variables.items() if is_secret_name(name) and not os.path.exists(value))
        self._add(match["secret"] for value in variables.values() for match in _URI_PASSWORD.finditer(value))
        self.learn([*texts, variables.get("MLFLOW_TRACKING_URI", "")])

    def learn(self, texts: Iterable[str]) -> None:
        suspects = [text for text in texts if mask(text) != text]
        self._add(match["secret"] for text in suspects for form in _SECRET_PATTERNS for match in form.finditer(text))

    def _add(self, values: Iterable[str]) -> None:
        """With the spellings that a URI, JSON and HTML give them."""
        spellings = {
            spelling
            for value in values
            for plain in [unquote(value)]
            for spelling in (
                value,
                plain,
                quote(os.fsencode(plain), safe=""),
                json.dumps(value)[1:-1],
                html.escape(value),
            )
            if min(len(value), len(spelling)) >= _SHORTEST_LITERAL and value.strip("*")
        }
        self.values = sorted({*self.values, *spellings}, key=len, reverse=True)

    def mask(self, text: str) -> str:
        for value in self.values:
            text = text.replace(value, MASK)
        return mask(text)

    def mask_values(self, values: Mapping[str, str]) -> dict[str, str]:
        return {
            self.mask(name): MASK if _SECRET_KEY.search(name) else self.mask(value) for name, value in values.items()
        }

    def blank(self, data: bytes) -> bytes:
        """Overwrite the known values and keep the length, so that a binary file stays valid."""
        for value in self.values:
            data = data.replace(os.fsencode(value), b"*" * len(os.fsencode(value)))
            if b"\0" in data:  # as in a log that PowerShell saved
                wide = value.encode("utf-16-le", "replace")[:-1]
                data = data.replace(wide, (b"*\0" * len(wide))[: len(wide)])
        return data
