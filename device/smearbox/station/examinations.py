"""Sign, amend, correct and discard examinations."""

import hashlib
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, replace
from datetime import datetime

from smearbox.exam.assessment import Assessment
from smearbox.exam.density import Density
from smearbox.exam.evidence import Evidence
from smearbox.exam.findings import Finding
from smearbox.exam.limit import is_low_enough, stated_limit
from smearbox.exam.objections import Check, Objection, ObjectionError, Query, hold_against
from smearbox.exam.result import Result
from smearbox.exam.signing import (
    Answers,
    adds_the_count,
    provisional_density,
    reported_density,
    reported_limit,
    result_of,
    suggested_answers,
)
from smearbox.exam.tally import unsure
from smearbox.exam.terms import Film
from smearbox.exam.thresholds import Thresholds
from smearbox.records.controls import check_purpose
from smearbox.records.examinations import (
    Patient,
    change_patient,
    local_time,
    remove_examination,
    set_disputed,
    set_examined_at,
)
from smearbox.records.results import ChangedDetail, Correction, SignedResult, add_result
from smearbox.station.case import Case, is_empty, open_examination
from smearbox.station.refusals import Refusal, RefusedError
from smearbox.station.transactions import Transaction, Transactions
from smearbox.translations import N_


@dataclass(frozen=True, kw_only=True)
class Signature:
    """Who makes a change, and what they saw.

    `replaces` is how many results there were, so that a second tap or a second phone signs nothing twice.
    `fingerprint` stands for the figures that were shown, and `despite` has the queries that the reader has answered.
    """

    reader: str
    replaces: int = 0
    fingerprint: str = ""
    amendment: str = ""
    despite: Collection[Query] = ()


def fingerprint(case: Case) -> str:
    """A short text that changes with anything that a result of this examination would be made from."""
    films = [
        (film.film, film.area_mm2, film.finding, film.confirmed, film.stages, film.gametocytes, film.needs_review)
        for film in _films(case)
    ]
    figures = [(film.density, film.detection_limit_per_ul) for film in _films(case)]
    return _digest(case.examination.patient, films, figures)


class Examinations:
    """The use cases of an examination's record. Each change is one transaction, with its entry in the audit trail.

    `unread_files` counts the files that wait to be read for a slide.
    """

    def __init__(
        self,
        transactions: Transactions,
        thresholds: Thresholds,
        *,
        unread_files: Callable[[int], int],
        on_signed: Callable[[], None],
        demo: bool,
    ) -> None:
        self._demo = demo
        self._unread_files = unread_files
        self._on_signed = on_signed
        self._transactions = transactions
        self._thresholds = thresholds

    def suggest(self, case: Case) -> Answers:
        return suggested_answers(_films(case), case.result.result if case.result else None)

    def draft(self, case: Case, answers: Answers, *, reader: str, at: datetime) -> SignedResult:
        """The result that signing these answers would put in force."""
        films, conclusion = _films(case), case.conclusion
        result = result_of(answers, films, case.result.result if case.result else None)
        density = reported_density(result, films, self._cells_per_ul(case.examination.patient, result.film))
        box_finding = _finding_of_the_box(case)
        finished = box_finding is conclusion.finding and conclusion.density and not conclusion.density.provisional
        return SignedResult(
            result,
            reader,
            at,
            density=density,
            provisional_density=provisional_density(result, films, density, self._thresholds),
            detection_limit_per_ul=reported_limit(result, films),
            box_finding=box_finding,
            box_per_ul=conclusion.density.per_ul if conclusion.density and finished else None,
            standard_fields=next((film.standard_fields for film in films if film.film is result.film), 0.0),
            models={each.slide.film: each.slide.bundle_sha256 for each in case.read_slides},
            limit_checked=next((film.limit_checked for film in films if film.film is Film.THICK), None),
            film_quality=next((film.film_quality for film in films if film.film is Film.THICK), None),
        )

    def check(self, case: Case, result: Result) -> Check:
        """What stands between this result and a signature."""
        former = case.result
        stands = former is not None and (former.result.outcome, former.result.method) == (result.outcome, result.method)
        evidence = Evidence(
            _films(case),
            opinions=case.opinions,
            confirmed_ids=case.confirmed_ids,
            unsure=sum(unsure(each.tally.decided) for each in case.read_slides),
            unread_files=sum(self._unread_files(each.slide.id) for each in case.slides),
            density_promised=former is not None and (former.density is not None or former.result.count_pending),
            excuses_check=self._demo or stands,
            blood_count={film: case.examination.patient.cells_per_ul(film) for film in Film},
            thresholds=self._thresholds,
        )
        return hold_against(result, evidence)

    def sign(self, serial: int, answers: Answers, signature: Signature, *, examined_at: datetime | None = None) -> None:
        """Sign an examination's first result, add its pending count, or amend it."""
        with self._transactions.transaction() as transaction:
            case = Case.load(transaction.connection, serial, self._thresholds)
            _check_unchanged(case, signature)
            now = _now(transaction)
            if examined_at and examined_at > now.replace(tzinfo=None):
                raise RefusedError(Refusal.FUTURE)
            signed = replace(
                self.draft(case, answers, reader=signature.reader, at=now),
                amendment=signature.amendment,
                changed_details=_changed_time(case, examined_at),
            )
            if _needs_reason(signed, case.result) and not signed.amendment:
                raise RefusedError(Refusal.AMENDMENT_NEEDS_REASON)
            self.check(case, signed.result).enforce(signature.despite)
            if examined_at and (signed.changed_details or not case.result):
                set_examined_at(transaction.connection, serial, examined_at)
            add_result(transaction.connection, serial, signed)
            set_disputed(transaction.connection, serial, disputed=False)
            action = N_("Amended a result") if signature.amendment else N_("Signed a result")
            transaction.audit(signature.reader, action, str(serial))
        self._on_signed()

    def correct(self, serial: int, patient: Patient, signature: Signature) -> None:
        """Change a patient's details. A signed result stays its reader's, and keeps what the details were before."""
        with self._transactions.transaction() as transaction:
            case = Case.load(transaction.connection, serial, self._thresholds)
            before, after = asdict(case.examination.patient), asdict(patient)
            changed = tuple(ChangedDetail(key, before[key], after[key]) for key in before if before[key] != after[key])
            if not changed:
                return
            if {"patient_code", "purpose"} & {detail.name for detail in changed}:
                check_purpose(transaction.connection, patient)
            change_patient(transaction.connection, serial, patient)
            if case.result:
                if not signature.amendment:
                    raise RefusedError(Refusal.AMENDMENT_NEEDS_REASON)
                corrected = replace(
                    self._recalculated(case.result, case, patient),
                    amendment=signature.amendment,
                    changed_details=changed,
                    correction=Correction(signature.reader, _now(transaction)),
                )
                add_result(transaction.connection, serial, corrected)
            transaction.audit(signature.reader, N_("Corrected a patient's details"), str(serial))

    def discard(self, serial: int, *, reader: str) -> None:
        """Remove an examination that was started by mistake. One with a field or a result stays in the register."""
        with self._transactions.transaction() as transaction:
            if not is_empty(transaction.connection, open_examination(transaction.connection, serial)):
                raise RefusedError(Refusal.NOT_EMPTY)
            remove_examination(transaction.connection, serial)
            transaction.audit(reader, N_("Discarded an empty examination"), str(serial))

    def _recalculated(self, signed: SignedResult, case: Case, patient: Patient) -> SignedResult:
        """The same counts with the patient's corrected blood count. Nothing is counted or judged again."""

        def factor(film: Film) -> float:
            return self._cells_per_ul(patient, film) / self._cells_per_ul(case.examination.patient, film)

        def scaled(density: Density | None) -> Density | None:
            if density is None or factor(density.film) == 1:
                return density
            return density.with_blood_count(self._cells_per_ul(patient, density.film))

        limit = signed.detection_limit_per_ul and signed.detection_limit_per_ul * factor(Film.THICK)
        if limit and factor(Film.THICK) > 1 and not is_low_enough(limit, self._thresholds):
            raise ObjectionError((Objection.LIMIT_TOO_HIGH,))
        counted_on = case.conclusion.density.film if case.conclusion.density else signed.result.film
        return replace(
            signed,
            density=scaled(signed.density),
            provisional_density=scaled(signed.provisional_density),
            detection_limit_per_ul=stated_limit(limit) if limit and factor(Film.THICK) != 1 else limit,
            box_per_ul=signed.box_per_ul and signed.box_per_ul * factor(counted_on),
        )

    def _cells_per_ul(self, patient: Patient, film: Film) -> float:
        return patient.cells_per_ul(film) or self._thresholds.cells_per_ul(film)


def _films(case: Case) -> list[Assessment]:
    return [slide.assessment for slide in case.read_slides]


def _finding_of_the_box(case: Case) -> Finding | None:
    """The box gets no credit for a positive whose every parasite the reader had to mark by hand."""
    confirmed = [suspect for slide in case.read_slides for suspect in slide.tally.confirmed]
    if confirmed and all(suspect.marked for suspect in confirmed):
        return Finding.INCOMPLETE
    return case.conclusion.finding if case.read_slides else None


def _now(transaction: Transaction) -> datetime:
    if transaction.now is None:
        raise RefusedError(Refusal.CLOCK)
    return transaction.now


def _check_unchanged(case: Case, signature: Signature) -> None:
    unseen = case.results[signature.replaces :]
    if signature.replaces > len(case.results) or any(not signed.correction for signed in unseen):
        raise RefusedError(Refusal.SIGNED)
    if signature.fingerprint and signature.fingerprint != fingerprint(case):
        raise RefusedError(Refusal.CHANGED)


def _needs_reason(signed: SignedResult, former: SignedResult | None) -> bool:
    return former is not None and (bool(signed.changed_details) or not adds_the_count(signed.result, former.result))


def _changed_time(case: Case, examined_at: datetime | None) -> tuple[ChangedDetail, ...]:
    """The examined time that an amendment replaces. A form gives times to the minute."""
    former = case.examination.examined_at
    if not (case.result and former and examined_at) or former.replace(second=0) == examined_at:
        return ()
    return (ChangedDetail("examined_at", local_time(former), local_time(examined_at)),)


def _digest(*figures: object) -> str:
    return hashlib.sha256(repr(figures).encode()).hexdigest()[:16]
