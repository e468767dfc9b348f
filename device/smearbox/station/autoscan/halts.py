"""Why the motors were stopped."""

from enum import StrEnum

from smearbox.errors import SmearboxError
from smearbox.translations import N_


class Halt(StrEnum):
    STOPPED = "stopped"
    OUT_OF_BOUNDS = "out-of-bounds"
    NO_PICTURE = "no-picture"
    NO_FILM = "no-film"
    NO_FOCUS = "no-focus"
    NOT_MOVING = "not-moving"
    SLIPPING = "slipping"
    MISWIRED = "miswired"
    TOO_COARSE = "too-coarse"
    NOT_FOLLOWING = "not-following"
    UNKNOWN_PLACE = "unknown-place"
    NOT_COUNTING = "not-counting"


MESSAGES = {
    Halt.STOPPED: N_("The motors were stopped."),
    Halt.OUT_OF_BOUNDS: N_("That is further than the motors may go. Move and focus the slide by hand."),
    Halt.NO_PICTURE: N_("The picture is dark or frozen, so the motors were stopped. Check the lamp and the camera."),
    Halt.NO_FILM: N_("No film is in view. Move to the film, and focus it by hand."),
    Halt.NO_FOCUS: N_("The box cannot find the focus. Check the oil and the focus motor, and focus by hand."),
    Halt.NOT_MOVING: N_("The %(axis)s motor does not move the slide. Check its cable and its knob."),
    Halt.SLIPPING: N_("The %(axis)s knob slips. Tighten it."),
    Halt.MISWIRED: N_(
        "The %(axis)s motor does not move the slide as it should. Check which motor is plugged in where."
    ),
    Halt.TOO_COARSE: N_(
        "The steps of the %(axis)s motor are too long to focus with. Use the fine knob, and microsteps."
    ),
    Halt.NOT_FOLLOWING: N_("The picture no longer follows the motors. Check the slide's clip and the knobs."),
    Halt.UNKNOWN_PLACE: N_("The box does not recognise this place. The slide may have been moved or changed."),
    Halt.NOT_COUNTING: N_("The scan was stopped, since field after field could not be counted."),
}


class Halted(SmearboxError):
    """The motors are at rest. `axis` is X, Y or Z, where one of them is at fault."""

    def __init__(self, halt: Halt, axis: int | None = None) -> None:
        self.halt, self.axis = halt, None if axis is None else "XYZ"[axis]
        super().__init__(MESSAGES[halt] % {"axis": self.axis})
