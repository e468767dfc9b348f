from dataclasses import fields, replace

import pytest

from smearbox.exam.assessment import Conclusion
from smearbox.exam.density import plain_density
from smearbox.exam.findings import Finding
from smearbox.exam.result import (
    Gametocytes,
    HandCount,
    Method,
    Objection,
    Outcome,
    Result,
    Species,
    objections,
    reported_density,
    reported_limit,
)
from smearbox.exam.terms import Film, Stage

NEGATIVE = Result(Outcome.NEGATIVE, Method.EYE, Film.THICK)
POSITIVE = Result(Outcome.POSITIVE, Method.EYE, Film.THICK, species=(Species.UNDETERMINED,))
SEXUAL = Result(Outcome.GAMETOCYTES_ONLY, Method.EYE, Film.THICK)
INVALID = Result(Outcome.INVALID, Method.EYE, Film.THICK, reason="Film washed off")


@pytest.mark.parametrize("finding", Finding)
@pytest.mark.parametrize("result", [NEGATIVE, POSITIVE, SEXUAL, INVALID])
def test_the_readers_eye_outranks_any_finding(result, finding):
    assert objections(result, finding) == ()


@pytest.mark.parametrize("finding", Finding)
@pytest.mark.parametrize("method", [Method.BOX, Method.BOTH])
def test_the_box_is_only_named_in_what_it_found(method, finding):
    negative, positive = (objections(replace(result, method=method), finding) for result in (NEGATIVE, POSITIVE))
    assert negative == (() if finding is Finding.NONE_SEEN else (Objection.NEGATIVE_NEEDS_EYE,))
    assert positive == (() if finding is Finding.POSITIVE else (Objection.POSITIVE_NEEDS_EYE,))


@pytest.mark.parametrize(
    ("result", "objection"),
    [
        (replace(NEGATIVE, film=Film.THIN), Objection.THIN_NEGATIVE),
        (replace(POSITIVE, species=()), Objection.SPECIES_MISSING),
        (replace(NEGATIVE, species=(Species.VIVAX,)), Objection.SPECIES_NOT_POSITIVE),
        (replace(NEGATIVE, gametocytes=Gametocytes.SEEN), Objection.GAMETOCYTES_CONFLICT),
        (replace(SEXUAL, gametocytes=Gametocytes.NOT_SEEN), Objection.GAMETOCYTES_CONFLICT),
        (replace(SEXUAL, stages=(Stage.RING,)), Objection.GAMETOCYTES_CONFLICT),
        (replace(INVALID, reason=" "), Objection.REASON_MISSING),
        (replace(NEGATIVE, hand_count=HandCount(3, 500)), Objection.COUNT_CONFLICT),
        (replace(POSITIVE, hand_count=HandCount(0, 500)), Objection.COUNT_CONFLICT),
        (replace(POSITIVE, film=Film.THIN, hand_count=HandCount(5000, 30)), Objection.COUNT_CONFLICT),
        (replace(POSITIVE, hand_count=HandCount(3, 0)), Objection.CELLS_MISSING),
    ],
)
def test_a_result_that_contradicts_itself_is_refused(result, objection):
    assert objections(result, Finding.INCOMPLETE) == (objection,)
    assert objection.field in {field.name for field in fields(Result)}


def test_which_density_is_reported():
    counted = Conclusion(Finding.POSITIVE, plain_density(Film.THICK, 100, 200, 8000))
    unfinished = replace(counted, density=replace(counted.density, provisional=True))
    by_box = replace(POSITIVE, method=Method.BOX)
    assert reported_density(by_box, counted, 8000).per_ul == 4000
    assert reported_density(replace(by_box, hand_count=HandCount(130, 260)), counted, 6000).per_ul == 3000
    assert reported_density(by_box, unfinished, 8000) is None
    assert reported_density(replace(by_box, count_pending=True), counted, 8000) is None
    assert reported_density(POSITIVE, counted, 8000) is None
    assert reported_density(NEGATIVE, counted, 8000) is None


def test_a_negative_by_eye_claims_no_detection_limit():
    none_seen = Conclusion(Finding.NONE_SEEN, detection_limit_per_ul=40.0)
    assert reported_limit(replace(NEGATIVE, method=Method.BOX), none_seen) == 40
    assert reported_limit(NEGATIVE, none_seen) is None
