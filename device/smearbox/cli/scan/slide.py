"""Scan one slide's files, and pass on all that `smearbox scan` says and saves of it."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import cv2

from smearbox.cli.scan.annotate import AnnotatedFolder, AnnotationError, annotate
from smearbox.cli.scan.best_sheet import BestSheet
from smearbox.cli.scan.coco import coco_picture
from smearbox.errors import SmearboxError
from smearbox.exam.tally import Tally
from smearbox.exam.terms import Film
from smearbox.exam.thresholds import DEFAULTS
from smearbox.reading.files.finding import about_unread
from smearbox.reading.files.frames import Footage, Frame, Framing
from smearbox.reading.scales import Scales
from smearbox.reading.scanner import ScannedField, Scanner
from smearbox.vision.detector import Detector
from smearbox.vision.frame_gates import Reason

THICK_NEEDS_A_SCALE = (
    "A thick film has no red cells to measure, so it needs --um-per-px. To find it, scan a thin film taken with the "
    "same microscope, objective and camera, which prints its scale: smearbox scan PATH --film thin. Or photograph a "
    "stage micrometer, and divide a length in um by its pixels. The scale in a file is not believed if the picture "
    "may have been shrunk, since it would be the wrong scale."
)
_TOO_FEW_RED_CELLS = (
    "Too few red cells were found to measure the scale. Use sharp fields of a thin film, where the cells lie side by "
    "side. Or give the scale with --um-per-px."
)
_MOST_SCALES_DIFFER = 0.05


class NoScaleError(SmearboxError):
    """None of a slide's pictures has a scale."""


@dataclass(frozen=True)
class ScanOptions:
    scales: Scales
    independent: bool = False
    min_score: float | None = None
    coco: bool = False


class Listener(Protocol):
    """Hears what happens to a slide while it is read."""

    def progress(self, step: str, share: float) -> None: ...
    def tell(self, message: str) -> None: ...
    def scale_found(self, message: str) -> None: ...
    def field(self, field: ScannedField) -> None: ...


@dataclass
class ScannedSlide:
    """A slide without a `tally` could not be read at all. `problems` name what could not be read or saved."""

    name: str
    tally: Tally | None = None
    um_per_px: list[float] = field(default_factory=list)
    set_aside: Counter[Reason] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)
    coco_pictures: list[dict[str, Any]] = field(default_factory=list)


def set_up_opencv(threads: int) -> None:
    cv2.setNumThreads(threads)
    # A bad file gets our own message, which the decoders' warnings would bury.
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


def wrong_scale_message(wrong_scale: float, um_per_px: Sequence[float] = ()) -> str:
    nearer = f" These pictures are nearer {um_per_px[0] / wrong_scale:.2g} um per pixel." if len(um_per_px) == 1 else ""
    return (
        f"Wrong scale: the cells look {wrong_scale:.1f} times their true size, so there is no density and no negative. "
        f"Check --um-per-px, the objective and the zoom.{nearer}"
    )


def scan_slide(
    name: str,
    paths: Sequence[Path],
    detector: Detector,
    options: ScanOptions,
    listener: Listener,
    annotated: AnnotatedFolder | None = None,
) -> ScannedSlide:
    """Read one slide's files. Raises NoScaleError before anything is read or saved."""
    footage = Footage(paths)
    for clip in sorted(footage.live_clips):
        listener.tell(f"{clip} is passed over as the clip of a live photo. To read it, give it another name.")
    scales = find_scales(footage, detector.bundle.card.film, options.scales, listener)
    scanner = Scanner(detector, scales, independent=options.independent, min_score=options.min_score)
    slide, sheet = ScannedSlide(name), BestSheet(DEFAULTS.review_size, detector.bundle.card.performance.threshold)
    said: set[str] = set()
    sizes: set[Framing] = set()

    def tell_once(message: str, *, problem: bool = False) -> None:
        if message and message not in said:
            said.add(message)
            slide.problems += [message] * problem
            listener.tell(message)

    def save(write: Callable[..., None], *arguments: object) -> None:
        try:
            write(*arguments)
        except AnnotationError as error:
            tell_once(str(error), problem=True)

    for folder in footage.unread_folders:
        tell_once(about_unread(folder), problem=True)
    for scanned in scanner.scan(footage):
        frame, reason = scanned.frame, scanned.reason
        tell_once(scanned.problem, problem=reason in (Reason.UNREADABLE, Reason.TOO_LARGE))
        tell_once(_about_the_scale(scanned, scales, sizes))
        # Most frames of a sweep show too little new film to be read, which is no fault.
        if reason and not (frame.filmed and reason is Reason.REPEAT):
            slide.set_aside[reason] += 1
        if not reason and scanned.um_per_px and scanned.um_per_px not in slide.um_per_px:
            slide.um_per_px.append(scanned.um_per_px)
            if scanned.um_per_px == frame.stated_um_per_px:
                listener.scale_found(f"Scale taken from {frame.source}: {scanned.um_per_px:g} um per pixel")
        if options.coco and not reason:
            if frame.index is None:
                slide.coco_pictures.append(coco_picture(scanned, name))
            else:
                tell_once(f"{frame.source} is left out of the COCO file, which can only name single pictures.")
        # Every picture is saved, but of a video only the frames that were used.
        if annotated and frame.picture is not None and not (reason and frame.filmed):
            caption = f"set aside: {reason}" if reason else ""
            save(annotated.save_field, annotate(frame.picture, scanned.sightings, caption), frame)
            sheet.add(scanned)
        listener.field(scanned)
        listener.progress("Reading", frame.progress)
    if not options.independent:
        slide.tally = scanner.tally
        if slide.tally.wrong_scale:
            listener.tell(wrong_scale_message(slide.tally.wrong_scale, slide.um_per_px))
        if annotated:
            suspects = len(slide.tally.suspects)
            title = f"{name}: the best {min(sheet.size, suspects)} of {suspects:,}" if suspects else f"{name}: no"
            save(annotated.save_sheet, sheet, f"{title} suspects", paths)
    return slide


def find_scales(footage: Footage, film: Film, scales: Scales, listener: Listener) -> Scales:
    """The given scales, and on a thin film the measured ones. Raises NoScaleError if that leaves none at all."""
    if scales.given:
        return scales
    if film is Film.THICK:
        if scales.given_for_size or footage.states_a_scale():
            return scales
        raise NoScaleError(THICK_NEEDS_A_SCALE)
    unread: list[str] = []
    told: list[bool] = []

    def noted(frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames:
            if frame.error:
                unread.append(str(frame.error))
            else:
                told.append(bool(scales.of(frame)))
            yield frame
            listener.progress("Measuring", frame.progress)

    measured = scales.with_red_cells(noted(footage.frames()))
    if not measured.measured and not any(told):
        why = _TOO_FEW_RED_CELLS if told else "No picture is left to measure the scale on."
        raise NoScaleError("\n".join([*unread, why]))
    for scale in measured.measured:
        size = f"{scale.framing}=" if len(measured.measured) > 1 else ""
        listener.scale_found(f"Scale measured from {scale.red_cells:,} red cells: --um-per-px {size}{scale.um_per_px}")
    if len({scale.framing for scale in measured.measured}) < len(measured.measured):
        listener.tell("The zoom changes between these pictures. Each is read at its own scale.")
    return measured


def _about_the_scale(scanned: ScannedField, scales: Scales, sizes: set[Framing]) -> str:
    """What a user should know of a picture's scale. `sizes` collects those that share the one given for all."""
    frame, used = scanned.frame, scanned.um_per_px
    if not used or not frame.framing:
        return ""
    if (stated := frame.stated_um_per_px) and abs(used / stated - 1) > _MOST_SCALES_DIFFER:
        return f"The files state {stated:g} um per pixel. They are read at the {used:g} that you gave."
    if scales.given and (size := Framing.of(frame.framing[:2])) not in scales.given_for_size:
        sizes.add(size)
        if len(sizes) > 1:
            return (
                f"Pictures of different sizes are all read at {used:g} um per pixel. Unless they are cut from the same "
                "camera's pictures, give each size its scale, as in --um-per-px 1920x1080=0.11."
            )
    return ""
