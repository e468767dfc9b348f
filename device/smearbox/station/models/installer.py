"""Try a model bundle, install it, and go back to the former one."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from smearbox.exam.tally import Verdict
from smearbox.exam.terms import Film, Label
from smearbox.records.bundles import InstalledBundles
from smearbox.records.database import Database
from smearbox.records.pictures import Pictures
from smearbox.records.reviewed import ReviewedField, reviewed_fields
from smearbox.records.slides import bundles_of_open_slides
from smearbox.station.office.staff import Staff
from smearbox.translations import N_
from smearbox.vision.bundle import Bundle, BundleError, load_bundle
from smearbox.vision.detector import Detector
from smearbox.vision.matching import Mark
from smearbox.vision.trial import Shortcoming, Trial, TrialField, shortcoming, try_detector

_MOST_FIELDS, _FIELDS_PER_SLIDE = 20, 4
_OBJECTIONS: dict[Shortcoming | None, str] = {
    Shortcoming.FINDS_OBJECTS_IN_NOTHING: N_("This model finds objects in an empty picture. It was not installed."),
    Shortcoming.MISSES_PARASITES: N_(
        "This model misses too many of the parasites that your readers confirmed. It was not installed."
    ),
    Shortcoming.MISSES_CELLS: N_("This model misses most of the blood cells. It was not installed."),
}


@dataclass(frozen=True)
class ModelInUse:
    """A film's model. `bundle` is None if its file is damaged, and `installed` is false for the shipped one."""

    film: Film
    file_name: str
    bundle: Bundle | None
    installed: bool


@dataclass(frozen=True)
class TriedBundle:
    """An uploaded bundle's trial beside the model in use. Without an `objection` it may be installed."""

    bundle: Bundle
    new: Trial
    in_use: Trial | None
    objection: str | None


class ModelInstaller:
    """`paused` holds the station's work, and has it load the models again afterwards."""

    def __init__(
        self, database: Database, pictures: Pictures, staff: Staff, paused: Callable[[], AbstractContextManager[None]]
    ) -> None:
        self._database, self._pictures, self._staff, self._paused = database, pictures, staff, paused
        self._bundles = InstalledBundles(database.path.parent)
        self._one_candidate = threading.Lock()

    def in_use(self, film: Film) -> ModelInUse:
        path = self._bundles.path(film)
        return ModelInUse(film, path.name, _readable(path), bool(self._bundles.installed(film)))

    def try_bundle(self, content: bytes, *, by: str) -> TriedBundle:
        """Run a bundle on the clinic's reviewed fields. Raises BundleError for a file that is no working model."""
        with self._one_candidate:
            self._bundles.receive(content)
            bundle = load_bundle(self._bundles.upload)
            fields = reviewed_fields(self._database, bundle.card.film, limit=_MOST_FIELDS, per_slide=_FIELDS_PER_SLIDE)
            new = try_detector(Detector(bundle), self._trial_fields(fields))
            present = self.in_use(bundle.card.film).bundle
            in_use = try_detector(Detector(present), self._trial_fields(fields)) if present else None
            tried = TriedBundle(bundle, new, in_use, _OBJECTIONS.get(shortcoming(new, in_use)))
            if not tried.objection:
                self._bundles.approve_upload()
        self._staff.audit(by, N_("Model tried"), bundle.sha256[:12])
        return tried

    def install(self, sha256: str, *, by: str) -> bool:
        """Put a bundle to use for new slides. Returns False unless it is the one that last passed its trial."""
        with self._one_candidate, self._paused():
            bundle = _readable(self._bundles.approved)
            if bundle is None or bundle.sha256 != sha256:
                return False
            self._bundles.install_approved(bundle.card.film)
            self._staff.audit(by, N_("Model installed"), sha256[:12])
        return True

    def go_back(self, film: Film, file_name: str, *, by: str) -> bool:
        """Use the former model again, if `file_name` is still in use. So a second tap does not go back twice."""
        with self._paused():
            if self._bundles.path(film).name != file_name:
                return False
            if leaving := self.in_use(film).bundle:
                with self._database.read() as connection:
                    self._bundles.keep(film, leaving.sha256, beside=bundles_of_open_slides(connection))
            self._bundles.restore_former(film)
            self._staff.audit(by, N_("Former model restored"), film)
        return True

    def _trial_fields(self, fields: Iterable[ReviewedField]) -> Iterator[TrialField]:
        for field in fields:
            if (picture := self._pictures.read(field.picture)) is not None:
                marks = [
                    Mark(
                        Label.PARASITE,
                        d.box,
                        unsure=d.verdict is Verdict.UNSURE,
                        rejected=d.verdict is Verdict.REJECTED,
                    )
                    for d in field.decisions
                ]
                yield TrialField(picture, field.um_per_px, marks, complete=field.uninfected)


def _readable(path: Path) -> Bundle | None:
    try:
        return load_bundle(path)
    except BundleError:
        return None
