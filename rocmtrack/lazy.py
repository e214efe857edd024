"""A run's tables and files, made or fetched only when asked for."""

from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Lazy(MutableMapping[str, Value], Generic[Value]):
    """Each value comes from its loader on first use, and is kept."""

    def __init__(self, loaders: Mapping[str, Callable[[], Value]]) -> None:
        self._loaders = dict(loaders)

    def __getitem__(self, name: str) -> Value:
        self[name] = value = self._loaders[name]()
        return value

    def __setitem__(self, name: str, value: Value) -> None:
        self._loaders[name] = lambda: value

    def __delitem__(self, name: str) -> None:
        del self._loaders[name]

    def __contains__(self, name: object) -> bool:
        return name in self._loaders

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaders)

    def __len__(self) -> int:
        return len(self._loaders)

    def __repr__(self) -> str:
        return f"<{', '.join(self._loaders)}>"
