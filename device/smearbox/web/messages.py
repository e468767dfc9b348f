"""What the station's codes mean, in the reader's language: what is wrong, and what to do."""

import math

from flask_babel import gettext, ngettext

from smearbox.exam.advice import Step, WorkLeft
from smearbox.exam.assessment import Assessment
from smearbox.exam.density import Density
from smearbox.exam.film_signs import FilmFault, Hindrance
from smearbox.exam.findings import Finding
from smearbox.exam.own_check import PARASITES_TO_CHECK
from smearbox.exam.tally import Verdict
from smearbox.exam.terms import Film
from smearbox.hardware.camera import CameraFault
from smearbox.reading.outcome import Hint
from smearbox.reading.wayfinder import NoWay
from smearbox.records.faults import StorageFault
from smearbox.reports import words
from smearbox.station.bench.leading import Way
from smearbox.station.bench.state import BenchState, PressResult
from smearbox.station.refusals import Refusal
from smearbox.translations import N_
from smearbox.vision.frame_gates import Reason
from smearbox.web import motor_messages
from smearbox.web.services import services

FINDINGS = {
    Finding.POSITIVE: N_("Parasite confirmed"),
    Finding.NEEDS_REVIEW: N_("Needs review"),
    Finding.NONE_SEEN: N_("None seen"),
    Finding.INCOMPLETE: N_("Incomplete"),
}
VERDICTS = {Verdict.CONFIRMED: N_("Parasite"), Verdict.UNSURE: N_("Unsure"), Verdict.REJECTED: N_("Rejected")}
CELLS = {Film.THICK: N_("White cells"), Film.THIN: N_("Red cells")}

REASONS = {
    Reason.BLURRED: N_("Blurred. Refocus."),
    Reason.DARK: N_("Too dark. Turn the lamp up."),
    Reason.BURNT_OUT: N_("Too bright. Turn the lamp down."),
    Reason.EMPTY: N_("No film here. Move back onto the film."),
    Reason.NOT_A_FILM: N_("This is not a stained blood film."),
    Reason.WRONG_FILM: N_("This looks like the other film. Move to the right one."),
    Reason.REPEAT: N_("Counted already. Move to new film."),
    Reason.TOO_LARGE: N_("At this scale one picture would hold too much film. Check the scale."),
    Reason.UNREADABLE: N_("The picture cannot be read."),
}
HINTS = {
    Hint.SLOWER: N_("Slower"),
    Hint.REFOCUS: N_("Refocus"),
    Hint.LOST: N_("Lost the way. Go back a little, and move more slowly."),
    Hint.CHECK_OBJECTIVE: N_("The cells are the wrong size. Check the objective, or run the set-up again."),
}
REFUSALS = {
    Refusal.NOT_FOUND: N_("That is not in the records. It may have been undone."),
    Refusal.NO_SLIDE: N_("No slide is on the stage. Start or resume one."),
    Refusal.NOT_ON_STAGE: N_("This slide is not the one on the stage any more."),
    Refusal.WHICH_SLIDE: N_("Say which slide is on the stage first."),
    Refusal.NOT_SET_UP: N_("The box does not know this microscope's scale. Run the set-up before counting."),
    Refusal.CAMERA_CHANGED: N_("This is not the camera that was set up. Run the set-up again."),
    Refusal.CAMERA: N_("Not counted: no picture came from the camera."),
    Refusal.MODEL: N_("The model for this film is damaged, so the box cannot count it. Read it by eye."),
    Refusal.MODEL_CHANGED: N_("This film was begun with another model. Sign it as it is, or count it again."),
    Refusal.COVERAGE_LOST: N_("The box cannot tell which film it has covered. Sign it as it is, or count it again."),
    Refusal.STORAGE: N_("Not counted: the box cannot write to its card."),
    Refusal.SIMULATED: N_("Simulated and real fields cannot go into one examination. Start a new slide."),
    Refusal.NOTHING_TO_UNDO: N_("There is no field to undo."),
    Refusal.CONFIRMED_PARASITES: N_("Not undone: this field holds a confirmed parasite. Use Undo on the phone."),
    Refusal.EVIDENCE: N_("A signed result rests on these parasites, so they are kept. Count on, or amend the result."),
    Refusal.CHANGED: N_("This was changed in the meantime, perhaps on another phone. Look again."),
    Refusal.SIGNED: N_("A result has been signed in the meantime. To change it, amend it."),
    Refusal.NOT_EMPTY: N_("An examination with fields or a result stays in the register. Sign it as invalid."),
    Refusal.CLOCK: N_("The box does not know the time, so it cannot date a result. Load this page again to set it."),
    Refusal.FUTURE: N_("That time has not come yet."),
    Refusal.AMENDMENT_NEEDS_REASON: N_("Say why the signed result is being changed."),
    Refusal.FILE_TOO_LARGE: N_("This file is larger than the limit. Send a shorter video or a smaller picture."),
    Refusal.INBOX_FULL: N_("The box has no room for this file. Send fewer at a time."),
    Refusal.NO_MOTORS: N_("This box has no motors."),
    Refusal.MOTORS_BUSY: N_("The motors are at work. Stop them first."),
    Refusal.MOTORS_NOT_SET_UP: N_("The motors are not set up yet. Focus on the film by hand, and set them up."),
    Refusal.NOT_SCANNED: N_("The motors do not know the way to this suspect. Find it by hand."),
    Refusal.STOPPING: N_("The box is shutting down."),
}
CAMERA_FAULTS = {
    CameraFault.NONE: N_("No camera is in use. Count slides from a phone's photos."),
    CameraFault.MISSING: N_("No picture from the camera. Check its cable."),
    CameraFault.FROZEN: N_("The camera's picture has frozen. Check its cable; the box keeps trying."),
    CameraFault.UNREADABLE: N_("The camera's picture cannot be read. The box keeps trying."),
    CameraFault.ENDED: N_("The folder or the video that stands in for the camera has no more pictures."),
    CameraFault.UNSUPPORTED: N_("The box cannot use this camera. Connect a colour USB or Raspberry Pi camera."),
}
STORAGE_FAULTS = {
    StorageFault.FULL: N_("The card is full. Sign the open slides, so that their pictures can make room."),
    StorageFault.READ_ONLY: N_("The card is read-only, so nothing can be recorded. Restart the box."),
    StorageFault.DAMAGED: N_("The register's database is damaged. It is kept as it is, and nothing is recorded."),
    StorageFault.NEWER: N_("The register was written by a later smearbox. Install that version again."),
    StorageFault.FAILING: N_("The card fails to read or write. Make a backup if you can, and restart the box."),
    StorageFault.VOLATILE: N_("The card's data partition is missing, so nothing can be recorded. Restart the box."),
}

_NO_WAY = {
    NoWay.UNKNOWN_FILM: N_("Track lost. Focus, and move slowly back over film that was counted."),
    NoWay.BROKEN_TRACK: N_("Track lost between here and there. Move over the counted film until an arrow shows."),
}

_STEPS = {
    Step.KEEP_GOING: N_("Keep going"),
    Step.MOVE_TO_THICKER: N_("Too few white cells here: move to a thicker part of the film"),
    Step.POOR_FILM: N_("The box can give no negative on film like this."),
    Step.COUNT_ON_THIN: N_("Very dense: count on the thin film"),
    Step.READ_BY_EYE: N_("More film like this will not settle it: find a thicker, cleaner part, or read by eye"),
    Step.CHECK_OBJECTIVE: N_(
        "Stop: wrong objective or zoom. The cells look %(percent)d%% of their true size. Go back to the objective "
        "and zoom of the set-up, or run the set-up again. Then count this film again"
    ),
    Step.READ_THICK: N_("A thin film cannot be signed negative: examine the thick film"),
    Step.SETTLE_UNSURE: N_("Marked unsure: %(suspects)d. Look through the eyepiece, then decide"),
    Step.CHECK_BY_EYE: N_("Only %(confirmed)d confirmed: look through the eyepiece before you sign"),
    Step.SIGN_POSITIVE: N_("Count complete. Search further for a second species, then sign"),
    Step.SIGN_NEGATIVE: N_("No parasites seen, down to %(limit)d/µL: ready to sign"),
    Step.SIGN_GAMETOCYTES: N_("Gametocytes, and no asexual parasites down to %(limit)d/µL: ready to sign"),
}
_BY_EYE_TOO = {
    Step.SIGN_NEGATIVE: N_("No parasites seen, down to %(limit)d/µL. The box is not yet checked here: read by eye too"),
    Step.SIGN_GAMETOCYTES: N_(
        "Gametocytes, and no asexual parasites down to %(limit)d/µL. The box is not yet checked here: read by eye too"
    ),
}
_HINDRANCES = {
    Hindrance.STAIN: N_("The stain is too poor: stain again, or read by eye."),
    Hindrance.FOCUS: N_("The picture is too soft: refocus, and check the oil and the objective."),
    Hindrance.MOVEMENT: N_("The picture is streaked: move more slowly, and let the stage come to rest."),
    Hindrance.LIGHT: N_("The light is wrong: set the lamp and the condenser, or read by eye."),
    Hindrance.PICTURE: N_("The picture is grainy or unnatural: turn the lamp up and check the camera, or read by eye."),
    Hindrance.NO_CELLS: N_("No white cell is recognised: move to thicker film, check the stain, or read by eye."),
}
_FILM_REMEDIES = {
    FilmFault.PALE: N_("Pale stain: stain for longer, or make fresh Giemsa."),
    FilmFault.DARK: N_("Dark stain: stain for less time, or move to thinner film."),
    FilmFault.PINK: N_("Too pink: the buffer may be too acid. It should be pH 7.2."),
    FilmFault.BLUE: N_("Too blue: the buffer may be too alkaline. It should be pH 7.2."),
    FilmFault.DEPOSIT: N_("Stain deposit: filter the Giemsa, and float it off the slide."),
    FilmFault.FOCUS: N_("The last fields were soft: focus until the meter is highest, and move more slowly."),
}
_CELLS_TO_GO = {
    Film.THICK: N_("%(cells)s of %(target)s white cells; keep going"),
    Film.THIN: N_("%(cells)s of %(target)s red cells; keep going"),
}


def advice(assessment: Assessment) -> str:
    step, numbers = assessment.advice.step, assessment.advice.numbers
    if step is Step.REVIEW and assessment.advice.early:
        text = ngettext(
            "This may be positive: review %(num)d suspect",
            "This may be positive: review %(num)d suspects",
            numbers["suspects"],
        )
    elif step is Step.REVIEW:
        text = ngettext("Enough: review %(num)d suspect", "Enough: review %(num)d suspects", numbers["suspects"])
    elif step is Step.REVIEW_SAMPLE:
        text = ngettext(
            "Positive. For the density, review %(num)d suspect drawn at random",
            "Positive. For the density, review %(num)d suspects drawn at random",
            numbers["suspects"],
        )
    elif step is Step.KEEP_GOING and assessment.advice.left:
        text = _work_left(assessment.advice.left)
    elif step is Step.COUNT_CELLS:
        text = gettext(_CELLS_TO_GO[assessment.film], **{name: words.whole(count) for name, count in numbers.items()})
    elif hindrance := assessment.advice.hindrance:
        too_late = N_("The box can give no negative on this film. Count it again, or read this slide by eye.")
        text = f"{gettext(_STEPS[step] if step is Step.POOR_FILM else too_late)} {gettext(_HINDRANCES[hindrance])}"
    elif step in _BY_EYE_TOO and not (assessment.limit_checked or services().demo):
        text = gettext(_BY_EYE_TOO[step], **numbers)
    else:
        text = gettext(_STEPS[step], **numbers)
    if assessment.unlike_falciparum:
        prompt = gettext("These do not look like falciparum: check the thin film.")
        text = f"{text.rstrip('.')}. {prompt}"
    return str(text)


def _work_left(left: WorkLeft) -> str:
    # A scan's pace is its board's, and no sweep's.
    if services().station.motors:
        return str(
            ngettext(
                "Keep going: about %(fields)s more standard fields, then %(num)d screen to review",
                "Keep going: about %(fields)s more standard fields, then %(num)d screens to review",
                left.screens,
                fields=words.whole(10 * max(math.ceil(left.standard_fields / 10), 1)),
            )
        )
    minutes, fields = round(left.sweep_s / 60), 10 * math.ceil(left.fields / 10)
    film = (
        ngettext("about %(num)d more minute of sweeping", "about %(num)d more minutes of sweeping", minutes)
        if minutes
        else gettext("a few more seconds of sweeping")
    )
    return str(
        ngettext(
            "Keep going: %(film)s (or %(fields)s single pictures), then %(num)d screen to review",
            "Keep going: %(film)s (or %(fields)s single pictures), then %(num)d screens to review",
            left.screens,
            film=film,
            fields=words.whole(fields),
        )
    )


def way(sought: Way) -> str:
    if sought.lost:
        return str(gettext(_NO_WAY[sought.lost]))
    if sought.offset_um is None:
        return str(gettext("Waiting for the camera"))
    if sought.arrived:
        return str(gettext("Here it is, in the ring. Look through the eyepiece."))
    distance_um = words.whole(10 * math.ceil(abs(sought.offset_um) / 10))
    return str(gettext("%(distance)s µm to go. Bring it to the middle.", distance=distance_um))


def film_faults(assessment: Assessment) -> str:
    """What is wrong with the last few fields, and what to do about it."""
    return " ".join(gettext(_FILM_REMEDIES[fault]) for fault in assessment.latest_faults)


def unchecked(assessment: Assessment) -> str:
    if assessment.film is Film.THIN or assessment.limit_checked or assessment.confirmed:
        return ""
    text = gettext(
        "The detection limit is not yet checked on this microscope: the box has seen %(seen)d of the %(needed)d "
        "parasites that it needs from your own slides.",
        seen=assessment.checked_on,
        needed=PARASITES_TO_CHECK,
    )
    return str(text if services().demo else f"{text} {gettext('Until then, a negative needs your eye too.')}")


def density(found: Density | None) -> str:
    if found is None:
        return ""
    text = words.density_text(found)
    return str(gettext("%(density)s so far", density=text)) if found.provisional else text


def news(result: PressResult) -> tuple[str, str]:
    """What came of a press or a frame, and whether that is good, bad or a warning."""
    if result.refusal:
        return gettext(REFUSALS[result.refusal]), "bad"
    if result.undone:
        return gettext("The last field is undone"), "warn"
    if result.hint is Hint.CHECK_OBJECTIVE:
        return gettext(HINTS[result.hint]), "bad"
    if result.strong_suspect:
        return gettext("Strong suspect under the objective"), "bad"
    if result.field:
        counted = gettext("Counted. Cells: %(cells)d. Suspects: %(new)d.", cells=result.cells, new=result.suspects)
        return counted, "good"
    if result.hint:
        return gettext(HINTS[result.hint]), "warn"
    return (gettext(REASONS[result.reason]) if result.reason else ""), "warn"


def faults(bench: BenchState) -> list[str]:
    """All that stands in the way of counting or signing."""
    texts = [gettext(STORAGE_FAULTS[bench.storage_fault])] if bench.storage_fault else []
    if bench.camera_fault and bench.camera_fault is not CameraFault.NONE:
        texts.append(gettext(CAMERA_FAULTS[bench.camera_fault]))
    for film, cause in bench.model_faults.items():
        text = gettext(
            "%(film)s: the model is damaged. An administrator can install or restore one.",
            film=gettext(words.FILMS[film]),
        )
        texts.append(f"{text} {cause}")
    if bench.obstacle in (Refusal.MODEL_CHANGED, Refusal.SIMULATED):
        texts.append(gettext(REFUSALS[bench.obstacle]))
    if bench.motors and bench.motors.trouble:
        texts.append(motor_messages.trouble(bench.motors.trouble))
    if not bench.clock_trusted:
        texts.append(gettext("The box does not know the time. Counting goes on; signing waits until it is set."))
    return texts
