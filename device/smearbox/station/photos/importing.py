"""Make a folder of pictures an examination. A daemon may be serving the same register meanwhile."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from smearbox.errors import SmearboxError
from smearbox.exam.competence import ControlError
from smearbox.exam.terms import Film
from smearbox.exam.thresholds import Thresholds
from smearbox.reading.files.frames import Footage
from smearbox.reading.scales import Scales
from smearbox.records.controls import check_purpose
from smearbox.records.database import Database
from smearbox.records.examinations import IMPORTER, Examination, Patient, Purpose, add_examination, examinations_of_code
from smearbox.records.faults import StorageError
from smearbox.records.photos import Photo, counted_for_another, photos_of, provide_photo
from smearbox.records.pictures import Pictures
from smearbox.records.slides import Slide, slides_of
from smearbox.station.case import AssessedSlide, Case
from smearbox.station.models.detectors import Models
from smearbox.station.photos.counting import OTHER_PATIENT, PhotoCounting, SlideFile, has_other_scale
from smearbox.station.photos.inbox import plain_name
from smearbox.station.refusals import RefusedError
from smearbox.station.sources import FOLDERS
from smearbox.station.storage import StorageWatch
from smearbox.station.transactions import Transactions
from smearbox.translations import N_
from smearbox.vision.frame_gates import Reason

LONGEST_CODE = 40
_MOST_NAMED = 10


class SlideImportError(SmearboxError):
    """One slide cannot be imported, or no further. The others can."""


@dataclass(frozen=True)
class ImportOptions:
    """What is told of every slide of one import. `scales` are those that were given."""

    film: Film
    scales: Scales
    purpose: Purpose = Purpose.DIAGNOSIS
    examined_at: datetime | None = None


@dataclass(frozen=True)
class ImportedSlide:
    """`before` says that an earlier import had begun it. `whole` is false if a file is not read as was asked."""

    assessed: AssessedSlide
    photos: list[Photo]
    before: bool
    problems: list[str]
    whole: bool


class Importer:
    def __init__(
        self,
        transactions: Transactions,
        database: Database,
        pictures: Pictures,
        storage: StorageWatch,
        models: Models,
        thresholds: Thresholds,
    ) -> None:
        self._transactions, self._storage, self._models, self._thresholds = transactions, storage, models, thresholds
        self._counting = PhotoCounting(transactions, database, pictures, models, thresholds, counter_on_stage=_keep_off)

    def add(
        self,
        code: str,
        sources: Sequence[Path],
        footage: Footage,
        options: ImportOptions,
        find_scales: Callable[[], Scales],
    ) -> ImportedSlide:
        """A folder is known again by its name and most of its files, and then only what is new in it is counted."""
        if len(code := " ".join(plain_name(code.replace("/", "-")).split())) > LONGEST_CODE:
            raise SlideImportError(f"A patient code has {LONGEST_CODE} characters at most. Rename the folder.")
        files = {source: SlideFile.at(source, plain_name(source.name)) for source in sources}
        with self._transactions.read() as connection:
            slide = earlier = _imported_before(connection, code, options.film, files.values())
            unread = not slide or _has_unread(photos_of(connection, slide.id), files.values(), options.scales)
        problems: list[str] = []
        if not slide or unread:
            scales = find_scales()
            slide = slide or self._admit(Patient(code, purpose=options.purpose), options, files.values())
            try:
                frames = self._counting.count(slide.id, FOLDERS, files, footage, scales, check=self._check_storage)
                problems = list(dict.fromkeys(frame.problem for frame in frames if frame.problem))
            except RefusedError as error:
                raise SlideImportError(f"Its examination takes no more fields: {error.refusal}.") from error
        with self._transactions.read() as connection:
            case, photos = Case.load(connection, slide.serial, self._thresholds), photos_of(connection, slide.id)
            not_done = list(_not_as_asked(connection, case.examination, slide, photos, options))
        assessed = next(each for each in case.slides if each.slide.id == slide.id)
        failed = any(
            each.fields_given is None or each.reason in (Reason.UNREADABLE, Reason.TOO_LARGE) for each in photos
        )
        return ImportedSlide(assessed, photos, earlier is not None, problems + not_done, not (failed or not_done))

    def _admit(self, patient: Patient, options: ImportOptions, files: Iterable[SlideFile]) -> Slide:
        with self._transactions.transaction() as transaction:
            connection, at = transaction.connection, options.examined_at or transaction.now
            try:
                check_purpose(connection, patient)
            except ControlError as error:
                advice = "Give --purpose control, or rename a patient's folder."
                raise SlideImportError(f"{patient.patient_code} is a control slide's code. {advice}") from error
            serial = _of_the_other_film(connection, patient, options)
            serial = serial or add_examination(connection, patient, reader=IMPORTER, at=at)
            slide_id = self._models.provide_slide(connection, serial, options.film, FOLDERS.set_up)
            # In the same transaction, so that an import which is cut off finds this examination again.
            for file in files:
                provide_photo(connection, slide_id, file.name, file.sha256)
            _refuse_anothers(connection, slide_id)
            transaction.audit(IMPORTER, N_("Imported a slide's pictures"), str(serial))
            return next(slide for slide in slides_of(connection, serial) if slide.id == slide_id)

    def _check_storage(self) -> None:
        if fault := self._storage.fault:
            raise StorageError(fault, "nothing more is imported")


def _imported_before(connection: sqlite3.Connection, code: str, film: Film, files: Iterable[SlideFile]) -> Slide | None:
    ours = {file.sha256 for file in files}
    for examination in examinations_of_code(connection, code):
        for slide in slides_of(connection, examination.serial):
            if slide.film is film and _is_same_film(ours, photos_of(connection, slide.id)):
                return slide
    return None


def _is_same_film(ours: set[str], photos: Sequence[Photo]) -> bool:
    """Two patients' folders may share a name, and a ruler's picture or an empty file, but not most of their film."""
    theirs = {photo.sha256 for photo in photos if not photo.reason} or {photo.sha256 for photo in photos}
    return 2 * len(ours & theirs) > min(len(ours), len(theirs))


def _refuse_anothers(connection: sqlite3.Connection, slide_id: int) -> None:
    """A film that is counted under another code opens no examination. Only a person knows which code is right."""
    ours = {photo.sha256: photo.name for photo in photos_of(connection, slide_id)}
    owners = {owner.serial: owner for sha256 in ours if (owner := counted_for_another(connection, slide_id, sha256))}
    for serial, owner in sorted(owners.items()):
        for theirs in (photos_of(connection, slide.id) for slide in slides_of(connection, serial)):
            if _is_same_film(set(ours), theirs):
                names = list(dict.fromkeys(ours[photo.sha256] for photo in theirs if photo.sha256 in ours))
                more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
                raise SlideImportError(
                    f"Its pictures were counted for {owner.patient.patient_code}, No. {serial}. If it is that slide, "
                    f"give the folder that code as its name. If not, take out {', '.join(names[:_MOST_NAMED])}{more}."
                )


def _has_unread(photos: Sequence[Photo], files: Iterable[SlideFile], scales: Scales) -> bool:
    """Whether a file is left to read. Until one gives a field, all are, since the scale may have been wrong."""
    done = (photo for photo in photos if photo.fields_given is not None and not has_other_scale(photo, scales))
    read = {SlideFile(photo.name, photo.sha256) for photo in done if photo.reason != OTHER_PATIENT}
    return not read.issuperset(files) or not any(photo.fields for photo in photos)


def _of_the_other_film(connection: sqlite3.Connection, patient: Patient, options: ImportOptions) -> int | None:
    """The serial of the open examination that an import began with this patient's other film."""
    serials = [
        each.serial
        for each in examinations_of_code(connection, patient.patient_code)
        if each.open and each.reader == IMPORTER and _is_as_told(each, options)
        if all(slide.film is not options.film for slide in slides_of(connection, each.serial))
    ]
    if len(serials) > 1:
        numbers = " and ".join(f"No. {serial}" for serial in serials)
        raise SlideImportError(f"It could be the other film of {numbers}. Tell them apart by --date or by their codes.")
    return serials[0] if serials else None


def _is_as_told(examination: Examination, options: ImportOptions) -> bool:
    told, stored = options.examined_at, examination.examined_at
    on_that_day = told is None or (stored is not None and stored.date() == told.date())
    return on_that_day and examination.patient.purpose is options.purpose


def _not_as_asked(
    connection: sqlite3.Connection,
    examination: Examination,
    slide: Slide,
    photos: Sequence[Photo],
    options: ImportOptions,
) -> Iterator[str]:
    if not _is_as_told(examination, options):
        yield "It was imported with another purpose or date, which stays. Correct that on the page."
    if any(photo.fields and has_other_scale(photo, options.scales) for photo in photos):
        yield 'It stays at its former scale, since it was worked on. Tap "Count this film again", and import again.'
    for photo in photos:
        if photo.reason == OTHER_PATIENT and (owner := counted_for_another(connection, slide.id, photo.sha256)):
            yield f"{photo.name} is set aside: it was counted for {owner.patient.patient_code}, No. {owner.serial}."


def _keep_off(slide: Slide) -> None:
    if slide.on_stage:
        raise SlideImportError("It is on the microscope's stage, where a daemon may count it. Park it on the page.")
