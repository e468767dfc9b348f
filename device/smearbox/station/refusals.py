"""Why the station did not do what it was asked."""

from enum import StrEnum
from typing import TypeVar

from smearbox.errors import SmearboxError

_T = TypeVar("_T")


class Refusal(StrEnum):
    NOT_FOUND = "not-found"
    NO_SLIDE = "no-slide"
    NOT_ON_STAGE = "not-on-stage"
    WHICH_SLIDE = "which-slide"
    NOT_SET_UP = "not-set-up"
    CAMERA_CHANGED = "camera-changed"
    CAMERA = "camera"
    MODEL = "model"
    MODEL_CHANGED = "model-changed"
    COVERAGE_LOST = "coverage-lost"
    STORAGE = "storage"
    SIMULATED = "simulated"
    NOTHING_TO_UNDO = "nothing-to-undo"
    CONFIRMED_PARASITES = "confirmed-parasites"
    EVIDENCE = "evidence"
    CHANGED = "changed"
    SIGNED = "signed"
    NOT_EMPTY = "not-empty"
    CLOCK = "clock"
    FUTURE = "future"
    AMENDMENT_NEEDS_REASON = "amendment-needs-reason"
    FILE_TOO_LARGE = "file-too-large"
    INBOX_FULL = "inbox-full"
    NO_MOTORS = "no-motors"
    MOTORS_BUSY = "motors-busy"
    MOTORS_NOT_SET_UP = "motors-not-set-up"
    NOT_SCANNED = "not-scanned"
    STOPPING = "stopping"


class RefusedError(SmearboxError):
    """Nothing was changed."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(f"Refused: {refusal}.")
        self.refusal = refusal


def found(record: _T | None) -> _T:
    if record is None:
        raise RefusedError(Refusal.NOT_FOUND)
    return record
