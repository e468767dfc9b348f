"""What the motors are doing, or why they stopped, in the reader's language."""

from flask_babel import gettext

from smearbox.hardware.motors.interface import MotorError, MotorFault
from smearbox.station.autoscan.halts import MESSAGES, Halted
from smearbox.station.case import AssessedSlide
from smearbox.station.motors.state import MotorState, Task
from smearbox.translations import N_

_FAULTS = {
    MotorFault.MISSING: N_("The motor board cannot be reached. Check its cable, and try again."),
    MotorFault.SILENT: N_("The motor board does not answer. Check its power and its cable, and try again."),
    MotorFault.RESTARTED: N_("The motor board restarted. Check its power supply, and try again."),
    MotorFault.REFUSED: N_("The motor board refused a move."),
    MotorFault.UNSUPPORTED: N_("The box cannot use this motor board."),
}
# The board's own words are for whoever built the stage.
_IN_DETAIL = MotorFault.REFUSED, MotorFault.UNSUPPORTED
_TASKS = {
    Task.SET_UP: N_("The box is measuring its motors. Keep your hands off the microscope."),
    Task.SCAN: N_("Scanning. Hands off the microscope."),
    Task.GO: N_("Going to the suspect."),
}
_HOW = N_("Focus on good film, and then tap Scan or press the box's button.")
_OUT_OF_FILM = N_("No more film is within the motors' reach. Move to other film by hand, and scan again.")


def trouble(error: Halted | MotorError) -> str:
    if isinstance(error, Halted):
        return str(gettext(MESSAGES[error.halt], axis=error.axis))
    return f"{gettext(_FAULTS[error.fault])} {error if error.fault in _IN_DETAIL else ''}".strip()


def texts(motors: MotorState, assessed: AssessedSlide) -> dict[str, str]:
    """The count page's changing words. A button with none is hidden."""
    if motors.task in _TASKS:
        at_work = {"scan": "", "stop": gettext("Stop"), "how": gettext(_TASKS[motors.task])}
        # The plan's advice is for a hand, which must now keep off.
        if (advice := assessed.assessment.advice).left:
            at_work["advice"] = gettext("%(percent)d%% of the film for a negative", percent=int(100 * advice.progress))
        return at_work
    how = _OUT_OF_FILM if motors.out_of_film else "" if assessed.fields else _HOW
    return {"scan": gettext("Scan"), "stop": "", "how": how and gettext(how)}
