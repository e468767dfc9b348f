"""A slide's fields and suspects in memory, so that a press does not read the whole slide again."""

import sqlite3
from collections.abc import Iterable
from dataclasses import replace
from typing import Self

from smearbox.exam.tally import FieldCount, Suspect, Tally, Verdict
from smearbox.records.examinations import Patient
from smearbox.records.fields import fields_of
from smearbox.records.slides import Slide
from smearbox.records.suspects import StoredSuspect, suspects_of


class Ledger:
    """An object that was seen several times is one suspect: the sight that was confirmed, or else the clearest."""

    def __init__(self, slide: Slide) -> None:
        self.slide = slide
        self._fields: dict[int, FieldCount] = {}
        self._sights: dict[int, StoredSuspect] = {}
        self._tally: Tally | None = None

    @classmethod
    def load(cls, connection: sqlite3.Connection, slide: Slide) -> Self:
        ledger = cls(slide)
        for field in fields_of(connection, slide.id):
            ledger.add_field(field.id, field.area_mm2, field.cells)
        ledger.add_suspects(suspects_of(connection, slide.id))
        return ledger

    @property
    def fields(self) -> int:
        return len(self._fields)

    @property
    def last_field(self) -> int | None:
        return next(reversed(self._fields), None)

    def tally(self, patient: Patient) -> Tally:
        film = self.slide.film
        tally = Tally(film, self.slide.performance, list(self._fields.values()), patient.cells_per_ul(film))
        self._tally = tally.following(self._tally)
        return self._tally

    def add_field(self, field_id: int, area_mm2: float, cells: int) -> None:
        self._fields[field_id] = FieldCount(area_mm2, cells)

    def add_suspects(self, sights: Iterable[StoredSuspect]) -> None:
        for sight in sights:
            if sight.object_key is not None:
                if former := self._sights.get(sight.object_key):
                    if _standing(former.suspect) >= _standing(sight.suspect):
                        continue
                    self._withdraw(former)
                self._sights[sight.object_key] = sight
            field = self._fields[sight.field_id]
            self._fields[sight.field_id] = FieldCount(field.area_mm2, field.cells, (*field.suspects, sight.suspect))

    def _withdraw(self, sight: StoredSuspect) -> None:
        field = self._fields[sight.field_id]
        others = tuple(suspect for suspect in field.suspects if suspect is not sight.suspect)
        self._fields[sight.field_id] = replace(field, suspects=others)


def _standing(suspect: Suspect) -> tuple[bool, float]:
    # A rejection does not carry over: it may only have been the blur that made a parasite look like deposit.
    return suspect.verdict is Verdict.CONFIRMED, suspect.score
