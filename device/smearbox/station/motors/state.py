"""What the phones are shown of the motors."""

from dataclasses import dataclass
from enum import StrEnum

from smearbox.hardware.motors.interface import MotorError
from smearbox.station.autoscan.halts import Halted


class Task(StrEnum):
    SET_UP = "set-up"
    SCAN = "scan"
    GO = "go"
    MOVE = "move"


@dataclass(frozen=True)
class MotorState:
    """`task` is what they are doing, for the slide that is `scanning` if that is given. A scan may begin with SET_UP.

    `trouble` is what ended their last task, unless that was a person. `out_of_film` ended the last scan.
    """

    task: Task | None = None
    scanning: int | None = None
    set_up: bool = False
    trouble: Halted | MotorError | None = None
    out_of_film: bool = False
