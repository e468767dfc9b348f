"""What a scan needs from a motor board."""

from enum import StrEnum
from typing import NamedTuple, Protocol

from smearbox.errors import SmearboxError


class Steps(NamedTuple):
    """A relative move, in each motor's own steps. `z` is the focus."""

    x: int = 0
    y: int = 0
    z: int = 0


class MotorFault(StrEnum):
    MISSING = "missing"
    SILENT = "silent"
    UNSUPPORTED = "unsupported"
    REFUSED = "refused"
    RESTARTED = "restarted"


class MotorError(SmearboxError):
    """The board cannot be relied on, and nor can the stage's place. Close it, and open it again when a person asks."""

    def __init__(self, fault: MotorFault, message: str) -> None:
        super().__init__(message)
        self.fault = fault


class Motors(Protocol):
    """A board, for one thread at a time. It knows nothing of gears, backlash or what is safe."""

    @property
    def name(self) -> str: ...

    def start(self, steps: Steps) -> None:
        """Begin a move from rest, and return at once. The motors then hold their place until `release`."""

    def moving(self) -> bool:
        """Whether the last move still goes on. One that ended short of its target is an error."""

    def stop(self) -> Steps:
        """End the last move now, and say how much of it was made."""

    def release(self) -> None:
        """Switch off the coils of motors that are at rest, so that they stay cool and a hand can turn the knobs."""

    def close(self) -> None:
        """Stop and release the motors if the board still listens, and let go of it."""
