"""`smearbox scan`: count a slide from pictures and videos."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click
import cv2
from tqdm import tqdm

from smearbox.cli.numbers import Number
from smearbox.cli.scan_output import JsonLines, Table
from smearbox.exam.terms import Film
from smearbox.reading.annotate import AnnotatedFolder, AnnotationError, annotate
from smearbox.reading.scanner import Frame, ScannedField, Scanner, frames_of, worth_measuring
from smearbox.vision.bundle import BundleError, load_bundle, shipped_path
from smearbox.vision.detection import Picture
from smearbox.vision.detector import Detector
from smearbox.vision.quality import Reason
from smearbox.vision.scale import ScaleError, scale_from_red_cells

_SCALE_HELP = (
    "To find it, scan a thin film taken with the same microscope, objective and camera, which prints its scale: "
    "smearbox scan PATH --film thin. Or photograph a stage micrometer, and divide a length in um by its pixels."
)


@click.command(short_help="Count a slide from pictures and videos.")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option("--film", required=True, type=click.Choice([film.value for film in Film], case_sensitive=False))
@click.option("--um-per-px", type=Number(0.005, 5), metavar="X", help="The scale. A thin film's can be measured.")
@click.option("--model", type=click.Path(path_type=Path), metavar="BUNDLE", help="Read with this, not the shipped one.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines instead of a table.")
@click.option("--min-score", type=Number(0, 1), metavar="S", help="Also list weaker detections, as not counted.")
@click.option("--independent", is_flag=True, help="Unrelated fields: no overlap removal, quality gates or total.")
@click.option("--annotate", "folder", type=click.Path(path_type=Path), metavar="DIR", help="Save marked pictures here.")
@click.option("--threads", type=click.IntRange(1, 256), default=1, metavar="N", help="Processor threads to use.")
def scan(
    paths: tuple[Path, ...],
    film: str,
    um_per_px: float | None,
    model: Path | None,
    as_json: bool,
    min_score: float | None,
    independent: bool,
    folder: Path | None,
    threads: int,
) -> None:
    """Read images, folders and videos as the fields of one slide.

    Exits with 0 when all was read, whatever was found; 1 when some input could not be read; 2 for a wrong call, or a
    scale that is neither given nor measurable.
    """
    _set_up_opencv(threads)
    detector = _load_detector(Film(film), model, threads)
    um_per_px = um_per_px or _measure_scale(Film(film), paths)
    try:
        annotated = AnnotatedFolder(folder) if folder else None
    except AnnotationError as error:
        raise click.BadParameter(str(error), param_hint="--annotate") from error

    scanner = Scanner(detector, um_per_px, independent=independent, min_score=min_score)
    output = JsonLines(um_per_px) if as_json else Table(Film(film))
    all_read, last_problem = True, ""
    for field in map(scanner.scan, _with_progress(frames_of(paths), "Reading")):
        if field.problem not in ("", last_problem):
            _tell(last_problem := field.problem)
        _print(output.field(field))
        saved = annotated is None or _save(field, annotated)
        all_read &= saved and field.reason not in (Reason.UNREADABLE, Reason.TOO_LARGE)
    if not independent:
        _print(output.slide(scanner.tally))
    sys.exit(0 if all_read else 1)


def _set_up_opencv(threads: int) -> None:
    cv2.setNumThreads(threads)
    # A bad file gets our own message, which the decoders' warnings would bury.
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


def _load_detector(film: Film, model: Path | None, threads: int) -> Detector:
    try:
        detector = Detector(load_bundle(model or shipped_path(film)), threads=threads)
    except BundleError as error:
        raise click.BadParameter(str(error), param_hint="--model") from error
    if (reads := detector.bundle.card.film) is not film:
        raise click.BadParameter(f"{model} reads {reads} films, not {film} ones.", param_hint="--model")
    return detector


def _measure_scale(film: Film, paths: Sequence[Path]) -> float:
    if film is Film.THICK:
        raise click.UsageError(f"A thick film has no red cells to measure, so it needs --um-per-px. {_SCALE_HELP}")
    unread: list[str] = []
    read = 0

    def pictures() -> Iterator[Picture]:
        nonlocal read
        for frame in filter(worth_measuring, _with_progress(frames_of(paths), "Measuring")):
            if frame.picture is None:
                unread.append(str(frame.error))
            else:
                read += 1
                yield frame.picture

    try:
        scale = scale_from_red_cells(pictures())
    except ScaleError as error:
        why = f"{error} Or give the scale with --um-per-px." if read else "No picture is left to measure the scale on."
        raise click.UsageError("\n".join([*unread, why])) from error
    um_per_px = float(f"{scale.um_per_px:.4g}")
    _tell(f"Scale measured from {scale.measured:,} red cells: --um-per-px {um_per_px}")
    return um_per_px


def _with_progress(frames: Iterable[Frame], title: str) -> Iterator[Frame]:
    layout = "{desc} {percentage:3.0f}%|{bar}| {remaining} left"
    with tqdm(total=1.0, desc=title, bar_format=layout, leave=False, disable=None) as bar:
        for frame in frames:
            yield frame
            bar.update(frame.progress - bar.n)


def _save(field: ScannedField, folder: AnnotatedFolder) -> bool:
    """Every picture is saved, but of a video only the frames that were used. False if that failed."""
    frame = field.frame
    if frame.picture is None or (field.reason and frame.index is not None):
        return True
    caption = f"set aside: {field.reason}" if field.reason else ""
    try:
        folder.save(annotate(frame.picture, field.sightings, caption), frame.source, frame.index)
    except AnnotationError as error:
        _tell(str(error))
        return False
    return True


def _print(lines: Iterable[str], *, err: bool = False) -> None:
    for line in lines:
        with tqdm.external_write_mode():
            # A file's name may hold bytes that are not text.
            click.echo(click.format_filename(line), err=err)


def _tell(message: str) -> None:
    _print([message], err=True)
