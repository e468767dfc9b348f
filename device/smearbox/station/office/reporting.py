"""What leaves the box: a patient's report, the register, the month's totals, and the settings that shape them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version

from smearbox.exam.terms import Film
from smearbox.records import dhis2
from smearbox.records.audit import count_events
from smearbox.records.backups.writing import last_backup_at
from smearbox.records.blinding import hidden_from, serial_of
from smearbox.records.database import Database
from smearbox.records.dhis2 import Dhis2Error, Dhis2Settings, checked_dhis2, dhis2_settings, save_dhis2
from smearbox.records.dhis2_metadata import DataSet, offered_data_sets, read_data_sets, store_data_sets, stored_data_set
from smearbox.records.examinations import Examination, find_examination
from smearbox.records.identity import box_identity, clinic_name, former_boxes, month_history, set_clinic_name
from smearbox.records.pictures import Pictures
from smearbox.records.register import Entry, Search, find_entries, signed_entries
from smearbox.records.results import SignedResult, results_of
from smearbox.records.reviewed import confirmed_crops
from smearbox.records.totals import Month, MonthSummary, Totals, latest_month, month_summary, month_totals, tested_in
from smearbox.reports.dhis2 import data_values, dhis2_csv, obstacles, specimen_settings, unplaced_groups
from smearbox.reports.grades import quality_report
from smearbox.reports.month_file import BoxCondition, FilmSummary, MonthFile, Trust, totals_by_box, write_month_file
from smearbox.reports.report import CROPS
from smearbox.reports.spreadsheets import register_csv
from smearbox.reports.training import fields_to_export, stream_training_set
from smearbox.station.models.detectors import Models
from smearbox.station.office.staff import Staff
from smearbox.station.refusals import Refusal, RefusedError
from smearbox.station.transactions import Transactions
from smearbox.translations import N_

_CHART_MONTHS = 12
_SHORT_HASH = 12


@dataclass(frozen=True)
class Export:
    """A file to take away."""

    name: str
    content: bytes | Iterator[bytes] | Iterator[str]


@dataclass(frozen=True)
class MonthOverview:
    """`year` ends with the month. `not_in_dhis2` has the patient codes left out of DHIS2, by serial."""

    totals: Totals
    year: list[MonthSummary]
    settings: Dhis2Settings
    obstacles: list[Dhis2Error]
    not_in_dhis2: dict[int, str]


@dataclass(frozen=True)
class ClinicSettings:
    name: str
    dhis2: Dhis2Settings
    data_set: DataSet | None
    offered_data_sets: list[str]


class Reporting:
    """The use cases of reports and exports. `health` tells the state of the camera, the models and the storage."""

    def __init__(
        self,
        transactions: Transactions,
        database: Database,
        pictures: Pictures,
        models: Models,
        staff: Staff,
        health: Callable[[], dict[str, str]],
    ) -> None:
        self._transactions, self._database, self._pictures = transactions, database, pictures
        self._models, self._staff, self._health = models, staff, health

    def take_report(self, serial: int, *, reader: str) -> tuple[Examination, list[SignedResult], str] | None:
        """An examination, its results and the clinic's name. None if it is not signed."""
        with self._transactions.read() as connection:
            examination, results = find_examination(connection, serial), results_of(connection, serial)
            clinic = clinic_name(connection)
        if examination is None or not results:
            return None
        self._staff.audit(reader, N_("Report taken"), str(serial))
        return examination, results, clinic

    def crops(self, serial: int) -> list[bytes]:
        """The JPEGs of the confirmed parasites that a report shows."""
        return confirmed_crops(self._database, self._pictures, serial, limit=CROPS)

    def entries(self, search: Search, *, limit: int, offset: int) -> list[Entry]:
        return find_entries(self._database, search, limit=limit, offset=offset)

    def register_file(self, search: Search) -> Export:
        name = "_".join(str(part) for part in ("register", search.since, search.until) if part) + ".csv"
        self._staff.audit(search.reader, N_("Register exported"), name)
        return Export(name, register_csv(signed_entries(self._database, search)))

    def training_file(self, film: Film, *, reader: str) -> Export | None:
        """The reviewed fields of this film's signed slides, or None if there are none."""
        fields = fields_to_export(self._database, film)
        with self._transactions.read() as connection:
            hidden = hidden_from(connection, reader)
            fields = [each for each in fields if serial_of(connection, "slide_id", each.slide_id) not in hidden]
        if not fields:
            return None
        name = f"training-{film}.zip"
        self._staff.audit(reader, N_("Training fields exported"), name)
        return Export(name, stream_training_set(film, fields, self._pictures, box=box_identity(self._database)))

    def latest_month(self) -> Month | None:
        with self._transactions.read() as connection:
            return latest_month(connection)

    def month(self, month: Month) -> MonthOverview:
        with self._transactions.read() as connection:
            settings = dhis2_settings(connection)
            bands, standing = settings.age_bands, obstacles(settings)
            totals = month_totals(connection, month, bands)
            year = [month_summary(connection, month.plus(offset)) for offset in range(1 - _CHART_MONTHS, 1)]
            unplaced = [] if standing else unplaced_groups(totals, settings)
            return MonthOverview(totals, year, settings, standing, tested_in(connection, month, bands, unplaced))

    def dhis2_file(self, month: Month, *, reader: str) -> Export:
        """The month's file, a specimen if no identifier is set. Raises Dhis2Error where DHIS2 would refuse it."""
        with self._transactions.read() as connection:
            settings = dhis2_settings(connection)
            totals = month_totals(connection, month, settings.age_bands)
        if not settings.identifiers:
            settings = specimen_settings(settings)
        elif standing := obstacles(settings):
            raise standing[0]
        name = f"dhis2_{month}_{box_identity(self._database)}.csv"
        self._staff.audit(reader, N_("Totals exported"), name)
        return Export(name, dhis2_csv(list(data_values(totals, settings))))

    def month_file(self, month: Month, *, reader: str) -> Export:
        """The month's file for the district."""
        box, formers = box_identity(self._database), former_boxes(self._database)
        name = f"month_{month}_{box}.json"
        with self._transactions.transaction() as transaction:
            if transaction.now is None:
                raise RefusedError(Refusal.CLOCK)
            saved_at = transaction.now.replace(tzinfo=None, microsecond=0)
            if month > Month.of(saved_at):
                raise RefusedError(Refusal.FUTURE)
            transaction.audit(reader, N_("Totals exported"), name)
        with self._transactions.read() as connection:
            settings, quality = dhis2_settings(connection), quality_report(connection, month)
            sendable, history = not obstacles(settings), month_history(connection, month)
            condition = BoxCondition(
                version("smearbox"), self._model_hashes(), self._health(), last_backup_at(connection)
            )
            file = MonthFile(
                box=box,
                former_boxes=tuple(formers),
                clinic=clinic_name(connection),
                month=str(month),
                saved_at=saved_at,
                sequence=count_events(connection),
                org_unit=settings[dhis2.ORG_UNIT] if sendable else "",
                attribute=settings[dhis2.ATTRIBUTE] if sendable else "",
                totals=totals_by_box(connection, month, settings, [box, *formers] if history.corrected else [box]),
                readers={name: Trust.of(standing) for name, standing in quality.readers.items()},
                box_trust=Trust.of(quality.box),
                film=FilmSummary.of(month_summary(connection, month)),
                condition=condition,
                history=history,
            )
        return Export(name, write_month_file(file))

    def clinic(self) -> ClinicSettings:
        with self._transactions.read() as connection:
            offered = [data_set.name for data_set in offered_data_sets(connection)]
            return ClinicSettings(
                clinic_name(connection), dhis2_settings(connection), stored_data_set(connection), offered
            )

    def set_clinic(self, name: str, typed: Mapping[str, str], *, reader: str) -> None:
        """Replace the clinic's name and all of its DHIS2 settings. Raises Dhis2Error."""
        values = checked_dhis2(typed)
        with self._transactions.transaction() as transaction:
            data_set = stored_data_set(transaction.connection)
            if data_set and Dhis2Settings(values).identifiers:
                values = data_set.fitted(values)
            set_clinic_name(transaction.connection, name)
            save_dhis2(transaction.connection, values)
            transaction.audit(reader, N_("Clinic's details changed"))

    def use_metadata(self, content: bytes | None, *, reader: str) -> None:
        """Pick identifiers from this metadata file from now on, or with None, type them. Raises MetadataError."""
        data_sets = [] if content is None else read_data_sets(content)
        with self._transactions.transaction() as transaction:
            store_data_sets(transaction.connection, data_sets)
            transaction.audit(reader, N_("Clinic's details changed"), ", ".join(each.name for each in data_sets))

    def choose_data_set(self, name: str, *, reader: str) -> None:
        """Use one of a file's several data sets, if it is still on offer."""
        with self._transactions.transaction() as transaction:
            if chosen := [each for each in offered_data_sets(transaction.connection) if each.name == name]:
                store_data_sets(transaction.connection, chosen[:1])
                transaction.audit(reader, N_("Clinic's details changed"), name)

    def _model_hashes(self) -> dict[str, str]:
        loaded = (film for film in Film if film not in self._models.faults)
        return {film.value: self._models.detector(film).bundle.sha256[:_SHORT_HASH] for film in loaded}
