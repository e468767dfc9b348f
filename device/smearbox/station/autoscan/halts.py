"""Why the motors were stopped."""

from enum import StrEnum

from smearbox.errors import SmearboxError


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


_MESSAGES = {
    Halt.STOPPED: "The motors were stopped.",
    Halt.OUT_OF_BOUNDS: "That is further than the motors may go. Move and focus the slide by hand.",
    Halt.NO_PICTURE: "The picture is dark or frozen, so the motors were stopped. Check the lamp and the camera.",
    Halt.NO_FILM: "No film is in view. Move to the film, and focus it by hand.",
    Halt.NO_FOCUS: "The box cannot find the focus. Check the oil and the focus motor, and focus by hand.",
    Halt.NOT_MOVING: "The {axis} motor does not move the slide. Check its cable and its knob.",
    Halt.SLIPPING: "The {axis} knob slips. Tighten it.",
    Halt.MISWIRED: "The {axis} motor does not move the slide as it should. Check which motor is plugged in where.",
    Halt.TOO_COARSE: "The steps of the {axis} motor are too long to focus with. Use the fine knob, and microsteps.",
    Halt.NOT_FOLLOWING: "The picture no longer follows the motors. Check the slide's clip and the knobs.",
    Halt.UNKNOWN_PLACE: "The box does not recognise this place. The slide may have been moved.",
}


class Halted(SmearboxError):
    """The motors are at rest. `axis` is X, Y or Z, where one of them is at fault."""

    def __init__(self, halt: Halt, axis: int | None = None) -> None:
        self.halt, self.axis = halt, None if axis is None else "XYZ"[axis]
        super().__init__(_MESSAGES[halt].format(axis=self.axis))
