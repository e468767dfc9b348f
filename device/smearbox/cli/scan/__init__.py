"""`smearbox scan`: count a slide, or a study of slides, from pictures and videos."""

import json
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import IO

import click
from tqdm import tqdm

from smearbox.cli.numbers import Number
from smearbox.cli.scan import output
from smearbox.cli.scan.annotate import AnnotatedFolder, AnnotationError
from smearbox.cli.scan.coco import coco_writer
from smearbox.cli.scan.options import film_option, paths_argument, scale_option
from smearbox.cli.scan.slide import (
    THICK_NEEDS_A_SCALE,
    NoScaleError,
    ScannedSlide,
    ScanOptions,
    scan_slide,
    set_up_opencv,
)
from smearbox.cli.scan.study import Study, all_cores, scan_study, slides_in
from smearbox.exam.terms import Film
from smearbox.reading.files.finding import UnreadableError, is_field_name
from smearbox.reading.files.frames import Footage
from smearbox.reading.scales import Scales
from smearbox.reading.scanner import ScannedField
from smearbox.reports.spreadsheets import csv_line
from smearbox.vision.bundle import BundleError, load_bundle, shipped_path
from smearbox.vision.detector import Detector

_PATH = click.Path(path_type=Path)


@click.command(short_help="Count a slide, or a study of slides, from pictures and videos.")
@paths_argument
@film_option
@scale_option
@click.option("--slides", is_flag=True, help="Read each folder inside PATH as one slide, and give one row for each.")
@click.option("--model", type=_PATH, metavar="BUNDLE", help="Read with this, not the shipped one.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines instead of a table.")
@click.option("--csv", "csv_path", type=_PATH, metavar="FILE", help="Also write a row for each slide to this file.")
@click.option("--coco", "coco_path", type=_PATH, metavar="FILE", help="Also write the detections, model-labelled.")
@click.option("--min-score", type=Number(0, 1), metavar="S", help="Also list weaker detections, as not counted.")
@click.option("--independent", is_flag=True, help="Unrelated fields: no overlap removal, quality gates or total.")
@click.option("--annotate", "folder", type=_PATH, metavar="DIR", help="Save marked pictures and the best suspects.")
@click.option("--threads", type=click.IntRange(1, 256), metavar="N", help="Cores to use.  [default: 1; --slides: all]")
def scan(
    paths: tuple[Path, ...],
    film: Film,
    scales: Scales,
    slides: bool,
    model: Path | None,
    as_json: bool,
    csv_path: Path | None,
    coco_path: Path | None,
    min_score: float | None,
    independent: bool,
    folder: Path | None,
    threads: int | None,
) -> None:
    """Read images, folders and videos as the fields of one slide, or with --slides each subfolder as a slide.

    Exits with 0 when all was read, whatever was found; 1 when some input could not be read; 2 for a wrong call, or a
    scale that is neither given nor measurable.
    """
    if independent and (slides or csv_path):
        raise click.UsageError("--independent adds nothing up, so it gives no rows for --slides or --csv.")
    if csv_path and coco_path and csv_path.resolve() == coco_path.resolve():
        raise click.UsageError("--csv and --coco need a file each.")
    set_up_opencv(threads or 1)
    detector = _load_detector(film, model, 1 if slides else threads or 1)
    options = ScanOptions(scales, independent, min_score, coco=coco_path is not None)
    try:
        annotated = AnnotatedFolder(folder) if folder else None
    except AnnotationError as error:
        raise click.BadParameter(str(error), param_hint="--annotate") from error
    _check_writable(csv_path, "--csv")
    _check_writable(coco_path, "--coco")

    all_read = True
    with ExitStack() as opened:
        if slides:
            folders = study_folders(paths, film, scales, but=folder)
            study = Study(model or shipped_path(film), options, folder, with_fields=as_json)
            rows = _scan_study(study, folders, film, threads or all_cores())
            scanned: Iterable[ScannedSlide] = opened.enter_context(closing(rows))
        else:
            scanned = [_scan_one(paths, detector, options, annotated, as_json=as_json)]
        # Only now, so that a wrong call leaves the results of an earlier one as they are.
        table = csv_path and opened.enter_context(_create(csv_path))
        coco = coco_path and opened.enter_context(
            coco_writer(opened.enter_context(_create(coco_path)), coco_path.parent, film)
        )
        if table:
            # Excel needs this mark to show an accent, and other programs take it for a part of the first heading.
            mark = "" if "".join(map(str, folders.values() if slides else paths)).isascii() else "\ufeff"
            table.write(mark + csv_line(output.CSV_COLUMNS))
        for slide in scanned:
            all_read &= not slide.problems
            if table:
                table.write(csv_line(output.csv_row(slide)))
                table.flush()
            if coco:
                coco.add(slide.coco_pictures)
    sys.exit(0 if all_read else 1)


class Terminal:
    """A progress bar and messages on standard error, and each field's lines on standard output."""

    def __init__(self, lines_of: Callable[[ScannedField], Iterable[str]] = lambda field: ()) -> None:
        self._lines_of = lines_of
        layout = "{desc} {percentage:3.0f}%|{bar}| {remaining} left"
        self._bar = tqdm(total=1.0, bar_format=layout, leave=False, disable=None)
        self._step = ""

    def progress(self, step: str, share: float) -> None:
        if step != self._step:
            self._step = step
            self._bar.reset()
            self._bar.set_description_str(step)
        self._bar.update(share - self._bar.n)

    def tell(self, message: str) -> None:
        tell(message)

    def scale_found(self, message: str) -> None:
        tell(message)

    def field(self, field: ScannedField) -> None:
        show(self._lines_of(field))

    def close(self) -> None:
        self._bar.close()


def show(lines: Iterable[str], *, err: bool = False) -> None:
    for line in lines:
        with tqdm.external_write_mode():
            # A file's name may hold bytes that are not text.
            click.echo(click.format_filename(line), err=err)


def tell(message: str) -> None:
    show([message], err=True)


def study_folders(paths: Sequence[Path], film: Film, scales: Scales, *, but: Path | None) -> dict[str, Path]:
    """The slides of a study by their names. It is a wrong call if none of them can have a scale."""
    try:
        folders = slides_in(paths, tell, but=but)
    except UnreadableError as error:
        raise click.UsageError(str(error)) from error
    given = scales.given or scales.given_for_size
    if film is Film.THICK and not given and not any(Footage([path]).states_a_scale() for path in folders.values()):
        raise click.UsageError(THICK_NEEDS_A_SCALE)
    return folders


def _scan_one(
    paths: Sequence[Path], detector: Detector, options: ScanOptions, annotated: AnnotatedFolder | None, *, as_json: bool
) -> ScannedSlide:
    film, folders = detector.bundle.card.film, [path for path in paths if path.is_dir()]
    if len(folders) > 1 and not options.independent:
        tell(f"These {len(folders)} folders are read as one slide. Add --slides to read each as a slide of its own.")
    heading = [output.field_heading(film)]

    def lines_of(field: ScannedField) -> Iterator[str]:
        if as_json:
            yield json.dumps(output.field_record(field, film))
        else:
            yield from (*heading, *output.field_rows(field, film))
            heading.clear()

    name = ", ".join(dict.fromkeys((path if path.is_dir() else path.parent).absolute().name for path in paths))
    with closing(Terminal(lines_of)) as terminal:
        try:
            slide = scan_slide(name, paths, detector, options, terminal, annotated)
        except NoScaleError as error:
            raise click.UsageError(str(error)) from error
    if tally := slide.tally:
        show([json.dumps(output.slide_record(tally))] if as_json else output.slide_summary(tally, slide.set_aside))
    return slide


def _scan_study(
    study: Study, folders: Mapping[str, Path], film: Film, processes: int
) -> Generator[ScannedSlide, None, None]:
    as_json = study.with_fields
    show([] if as_json else [output.STUDY_HEADING])
    with closing(scan_study(study, folders, processes)) as scanned:
        for slide, log in tqdm(scanned, "Reading", len(folders), leave=False, unit="slide", disable=None):
            show((f"{slide.name}: {message}" for message in log.messages), err=True)
            if as_json:
                failed = {"type": "unread-slide", "film": film, "problem": " ".join(slide.problems)}
                total = output.slide_record(slide.tally) if slide.tally else failed
                show(json.dumps(record | {"slide": slide.name}) for record in (*log.fields, total))
            else:
                show([output.study_row(slide)])
            yield slide
    show([] if as_json else ["", *output.STUDY_FOOT])


def _load_detector(film: Film, model: Path | None, threads: int) -> Detector:
    try:
        detector = Detector(load_bundle(model or shipped_path(film)), threads=threads)
    except BundleError as error:
        raise click.BadParameter(str(error), param_hint="--model") from error
    if (reads := detector.bundle.card.film) is not film:
        raise click.BadParameter(f"{model} reads {reads} films, not {film} ones.", param_hint="--model")
    return detector


def _check_writable(path: Path | None, option: str) -> None:
    """Says so before the reading begins, and leaves a file that is there as it is."""
    if path is None:
        return
    if is_field_name(path):
        raise click.BadParameter(f"{path} is a picture's or a video's name. Name a new file.", param_hint=option)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        existed = path.exists()
        path.open("a").close()
        if not existed:
            path.unlink()
    except OSError as error:
        raise click.BadParameter(f"{path} cannot be written: {error.strerror}.", param_hint=option) from error


def _create(path: Path) -> IO[str]:
    return path.open("w", encoding="utf-8", errors="replace", newline="")
