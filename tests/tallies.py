"""Tallies to try the rules on."""

from dataclasses import replace

from smearbox.exam.performance import OperatingPoint, Performance
from smearbox.exam.tally import FieldCount, Suspect, Tally
from smearbox.exam.terms import STANDARD_FIELD_MM2, Film

PERFECT = Performance(0.5, (OperatingPoint(1.0, 1.0, 0.0),), 10**12, 1.0, 1.0)
FALLIBLE = Performance(
    threshold=0.5,
    curve=(
        OperatingPoint(0.5, 0.8, 100.0),
        OperatingPoint(0.7, 0.5, 10.0),
        OperatingPoint(0.9, 0.2, 1.0),
        OperatingPoint(1.0, 0.02, 0.0),
    ),
    parasites=200,
    cell_sensitivity=1.0,
    cell_precision=1.0,
)


def suspects(count, verdict=None, *, score=0.8, first_id=0, **options):
    """Suspects whose scores fall very slightly from `score`, so that none tie."""
    return tuple(Suspect(first_id + n, score - n * 1e-7, verdict=verdict, **options) for n in range(count))


def tally(found=(), *, cells, standard_fields=20, film=Film.THICK, performance=PERFECT, **options):
    return Tally(film, performance, [FieldCount(standard_fields * STANDARD_FIELD_MM2, cells, tuple(found))], **options)


def decide(before, chosen, verdict):
    """The tally after `verdict(suspect)` was given on each of `chosen`."""
    ids = {suspect.id for suspect in chosen}
    fields = [
        replace(field, suspects=tuple(replace(s, verdict=verdict(s)) if s.id in ids else s for s in field.suspects))
        for field in before.fields
    ]
    return replace(before, fields=fields)
