"""Quality assurance: blind second reads, control slides and proficiency rounds."""

import random
import sqlite3
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from smearbox.errors import SmearboxError
from smearbox.exam.competence import ControlSlide
from smearbox.exam.objections import Query
from smearbox.exam.second_reads import second_opinion
from smearbox.exam.signing import Answers
from smearbox.exam.thresholds import Thresholds
from smearbox.records import blinding, controls, second_reads
from smearbox.records.blinding import Blind
from smearbox.records.control_sheet import read_control_sheet
from smearbox.records.controls import ControlReading, Round
from smearbox.records.examinations import Examination
from smearbox.records.second_reads import SecondRead
from smearbox.records.totals import Month
from smearbox.reports.grades import MONTHS, QualityReport, quality_report
from smearbox.station.refusals import found
from smearbox.station.transactions import Transactions
from smearbox.translations import N_

_ROUNDS_SHOWN = 12


class HiddenError(SmearboxError):
    """This reader may not see this examination yet."""

    def __init__(self, serial: int, blind: Blind) -> None:
        super().__init__(f"Examination {serial} is hidden: {blind}.")
        self.serial, self.blind = serial, blind


class ReReadError(SmearboxError):
    """This reader cannot re-read this slide of the sample of `month`. The message is in the catalogues."""

    def __init__(self, message: str, month: str) -> None:
        super().__init__(message)
        self.month = month


@dataclass(frozen=True)
class DrawnSlide:
    """A slide of a month's sample. `read` holds both results, once the second is saved and unless they are `hidden`."""

    examination: Examination
    read: SecondRead | None
    hidden: Blind | None


class QualityAssurance:
    """The use cases of quality assurance. Each change is one transaction, with its entry in the audit trail."""

    def __init__(
        self, transactions: Transactions, thresholds: Thresholds, *, on_round_closed: Callable[[], None]
    ) -> None:
        self._on_round_closed = on_round_closed
        self._transactions = transactions
        self._thresholds = thresholds

    def require_visible(self, kind: str, *record_ids: int, reader: str) -> None:
        """Raise HiddenError if any of these records, of one of `blinding.RECORD_KINDS`, would give a result away."""
        with self._transactions.read() as connection:
            for serial in {blinding.serial_of(connection, kind, record_id) for record_id in record_ids}:
                if serial and (blind := blinding.hidden_from(connection, reader, only=serial).get(serial)):
                    raise HiddenError(serial, blind)

    def sample(self, month: Month, *, reader: str) -> list[DrawnSlide]:
        with self._transactions.read() as connection:
            hidden = blinding.hidden_from(connection, reader)
            return [
                DrawnSlide(read.examination, read if read.second and not blind else None, blind)
                for read in second_reads.samples_of(connection, month, month)
                for blind in [hidden.get(read.examination.serial)]
            ]

    def draw(self, month: Month, *, reader: str) -> bool:
        """Fill the month's sample up. False if there was nothing more to draw."""
        with self._transactions.transaction() as transaction:
            if drawn := second_reads.draw_sample(transaction.connection, month, random.SystemRandom()):
                transaction.audit(reader, N_("Sample drawn"), str(month))
        return bool(drawn)

    def slide_to_re_read(self, serial: int, *, reader: str) -> Examination:
        with self._transactions.read() as connection:
            return _awaited(connection, serial, reader).examination

    def re_read(self, serial: int, answers: Answers, *, despite: Collection[Query] = (), reader: str) -> str:
        """Save a second read for good. Returns the month of its sample."""
        with self._transactions.transaction() as transaction:
            read = _awaited(transaction.connection, serial, reader)
            white_cells_per_ul = read.examination.patient.white_cells_per_ul or self._thresholds.white_cells_per_ul
            opinion = second_opinion(reader, answers, despite, white_cells_per_ul)
            second_reads.record_second_read(transaction.connection, serial, opinion, transaction.now)
            transaction.audit(reader, N_("Second read"), str(serial))
        return read.month

    def give_up(self, serials: Sequence[int], *, reader: str) -> None:
        """Show a reader these results from now on. Somebody else must then re-read the slides."""
        with self._transactions.transaction() as transaction:
            for serial in serials:
                if blinding.unblind(transaction.connection, reader, serial):
                    transaction.audit(reader, N_("Gave up a second read to see the result"), str(serial))

    def report(self, until: Month, *, reader: str) -> QualityReport:
        with self._transactions.read() as connection:
            return quality_report(connection, until, reader=reader)

    def control_readings(self, until: Month, *, reader: str) -> list[ControlReading]:
        """The graded readings of the twelve months up to this one whose answers the reader may see, newest first."""
        with self._transactions.read() as connection:
            readings = controls.control_readings(connection, until.plus(1 - MONTHS), until)
            unanswered = controls.unanswered_slides(connection, reader)
        return [reading for reading in reversed(readings) if reading.slide_id not in unanswered]

    def control_slides(self) -> list[ControlSlide]:
        with self._transactions.read() as connection:
            return controls.control_slides(connection)

    def add_control_slide(self, slide: ControlSlide, *, reader: str) -> None:
        with self._transactions.transaction() as transaction:
            controls.set_control_slide(transaction.connection, slide)
            transaction.audit(reader, N_("Control slide saved"), slide.code)

    def remove_control_slide(self, code: str, *, reader: str) -> None:
        with self._transactions.transaction() as transaction:
            controls.remove_control_slide(transaction.connection, code)
            transaction.audit(reader, N_("Control slide removed"), code)

    def rounds(self) -> list[Round]:
        with self._transactions.read() as connection:
            return controls.latest_rounds(connection, limit=_ROUNDS_SHOWN)

    def open_round(self, name: str, sheet: bytes, *, reader: str) -> None:
        """Start a proficiency round with the panel in this spreadsheet."""
        slides = read_control_sheet(sheet)
        with self._transactions.transaction() as transaction:
            controls.open_round(transaction.connection, name, slides)
            transaction.audit(reader, N_("Round opened"), name)

    def close_round(self, round_id: int, *, reader: str) -> None:
        """Show the answers, and grade the readings."""
        with self._transactions.transaction() as transaction:
            if name := controls.close_round(transaction.connection, round_id):
                transaction.audit(reader, N_("Round closed"), name)
        self._on_round_closed()

    def withdraw_round(self, round_id: int, *, reader: str) -> None:
        with self._transactions.transaction() as transaction:
            if name := controls.withdraw_round(transaction.connection, round_id):
                transaction.audit(reader, N_("Round withdrawn"), name)


def _awaited(connection: sqlite3.Connection, serial: int, reader: str) -> SecondRead:
    read = found(second_reads.find_second_read(connection, serial))
    if read.second:
        raise ReReadError(N_("This slide has its second read already."), read.month)
    if not blinding.may_re_read(connection, reader, serial):
        raise ReReadError(N_("You know this slide's result. Another reader must re-read it."), read.month)
    return read
