"""Make a folder of pictures an examination. A daemon may be serving the same register meanwhile."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from smearbox.errors import SmearboxError
from smearbox.exam.competence import ControlError
from smearbox.exam.terms import Film
from smearbox.exam.thresholds import Thresholds
from smearbox.reading.files.frames import Footage
from smearbox.reading.scales import Scales
from smearbox.records.controls import check_purpose
from smearbox.records.database import Database
from smearbox.records.examinations import IMPORTER, Patient, add_examination, find_examination
from smearbox.records.faults import StorageError
from smearbox.records.photos import Photo, photos_of, provide_photo, slides_with
from smearbox.records.pictures import Pictures
from smearbox.records.slides import Slide, find_slide
from smearbox.station.case import AssessedSlide, Case
from smearbox.station.models.detectors import Models
from smearbox.station.photos.counting import PhotoCounting, SlideFile
from smearbox.station.photos.inbox import plain_name
from smearbox.station.refusals import RefusedError, found
from smearbox.station.sources import FOLDERS
from smearbox.station.storage import StorageWatch
from smearbox.station.transactions import Transactions
from smearbox.translations import N_

LONGEST_CODE = 40


class SlideImportError(SmearboxError):
    """One slide cannot be imported, or no further. The others can."""


@dataclass(frozen=True)
class ImportedSlide:
    """`before` says that an earlier import had begun it. `problems` are those of single files."""

    assessed: AssessedSlide
    photos: list[Photo]
    before: bool
    problems: list[str]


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
        self, code: str, film: Film, sources: Sequence[Path], footage: Footage, find_scales: Callable[[], Scales]
    ) -> ImportedSlide:
        """A folder is known again by its name and any one of its files, and then only what is new in it is counted."""
        if len(code := " ".join(plain_name(code.replace("/", "-")).split())) > LONGEST_CODE:
            raise SlideImportError(f"A patient code has {LONGEST_CODE} characters at most. Rename the folder.")
        files = {source: SlideFile.at(source, plain_name(source.name)) for source in sources}
        slide_id = earlier = self._imported_before(code, film, files.values())
        problems: list[str] = []
        if slide_id is None or self._has_unread(slide_id, files.values()):
            scales = find_scales()
            slide_id = slide_id or self._admit(code, film, files.values())
            try:
                frames = self._counting.count(slide_id, FOLDERS, files, footage, scales, check=self._check_storage)
                problems = list(dict.fromkeys(frame.problem for frame in frames if frame.problem))
            except RefusedError as error:
                raise SlideImportError(f"Its examination takes no more fields: {error.refusal}.") from error
        with self._transactions.read() as connection:
            case = Case.load(connection, found(find_slide(connection, slide_id)).serial, self._thresholds)
            assessed = next(each for each in case.slides if each.slide.id == slide_id)
            return ImportedSlide(assessed, photos_of(connection, slide_id), earlier is not None, problems)

    def _imported_before(self, code: str, film: Film, files: Iterable[SlideFile]) -> int | None:
        with self._transactions.read() as connection:
            for slide_id in slides_with(connection, (file.sha256 for file in files)):
                slide = found(find_slide(connection, slide_id))
                if (found(find_examination(connection, slide.serial)).patient.patient_code, slide.film) == (code, film):
                    return slide_id
        return None

    def _has_unread(self, slide_id: int, files: Iterable[SlideFile]) -> bool:
        """Whether a file is left to read. Until one gives a field, all are, since the scale may have been wrong."""
        with self._transactions.read() as connection:
            photos = photos_of(connection, slide_id)
        read = {SlideFile(photo.name, photo.sha256) for photo in photos if photo.fields_given is not None}
        return not read.issuperset(files) or not any(photo.fields_given for photo in photos)

    def _admit(self, code: str, film: Film, files: Iterable[SlideFile]) -> int:
        with self._transactions.transaction() as transaction:
            connection = transaction.connection
            try:
                check_purpose(connection, Patient(code))
            except ControlError as error:
                raise SlideImportError(f"{code} is a control slide's code. Rename a patient's folder.") from error
            serial = add_examination(connection, Patient(code), reader=IMPORTER, at=transaction.now)
            slide_id = self._models.provide_slide(connection, serial, film, FOLDERS.set_up)
            # In the same transaction, so that an import which is cut off finds this examination again.
            for file in files:
                provide_photo(connection, slide_id, file.name, file.sha256)
            transaction.audit(IMPORTER, N_("Imported a slide's pictures"), str(serial))
        return slide_id

    def _check_storage(self) -> None:
        if fault := self._storage.fault:
            raise StorageError(fault, "nothing more is imported")


def _keep_off(slide: Slide) -> None:
    if slide.on_stage:
        raise SlideImportError("It is on the microscope's stage, where a daemon may count it. Park it on the page.")
