"""The time in which motors move."""

from typing import Protocol


class Timer(Protocol):
    """The `time` module is one. A simulated one lets a scan of minutes run as fast as it can be computed."""

    def monotonic(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...
