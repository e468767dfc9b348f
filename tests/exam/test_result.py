from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smearbox.exam.advice import Step
from smearbox.exam.assessment import assess
from smearbox.exam.evidence import Evidence
from smearbox.exam.objections import Objection, Query, hold_against
from smearbox.exam.result import Gametocytes, HandCount, Method, Outcome, Result, Species
from smearbox.exam.signing import (
    Answers,
    provisional_density,
    reported_density,
    reported_limit,
    result_of,
    suggested_answers,
)
from smearbox.exam.tally import Verdict
from smearbox.exam.terms import Film, LifeStage
from smearbox.exam.thresholds import DEFAULTS
from tallies import suspects, tally

CONFIRMED = Verdict.CONFIRMED
NEGATIVE = Result(Outcome.NEGATIVE, Method.EYE, Film.THICK)
POSITIVE = Result(Outcome.POSITIVE, Method.EYE, Film.THICK, species=(Species.UNDETERMINED,))
SEXUAL = Result(Outcome.GAMETOCYTES_ONLY, Method.EYE, Film.THICK)
INVALID = Result(Outcome.INVALID, Method.EYE, Film.THICK, reason="Film washed off")
BY_BOX = replace(POSITIVE, method=Method.BOX)

GAMETOCYTE = suspects(1, CONFIRMED, score=0.99, first_id=9000, stage=LifeStage.GAMETOCYTE)


def objections(result, films):
    return hold_against(result, Evidence(films, excuses_check=True)).objections


def queries(result, films, **more):
    return hold_against(result, Evidence(films, **more)).queries


def thick(found=(), *, cells=1200, standard_fields=100):
    return assess(tally(found, cells=cells, standard_fields=standard_fields))


def thin(found=(), *, cells=5000):
    return assess(tally(found, cells=cells, film=Film.THIN))


NONE_SEEN, UNREVIEWED, TOO_LITTLE = thick(), thick(suspects(5)), thick(standard_fields=20)
COUNTED = thick(suspects(100, CONFIRMED), cells=200, standard_fields=15)
UNFINISHED = thick(suspects(10, CONFIRMED), cells=20, standard_fields=2)
COUNTED_THIN, UNFINISHED_THIN = thin(suspects(50, CONFIRMED)), thin(suspects(199, CONFIRMED), cells=1000)
FILMS = [[], [NONE_SEEN], [UNREVIEWED], [TOO_LITTLE], [COUNTED], [UNFINISHED], [COUNTED_THIN], [UNFINISHED_THIN]]
FILMS += [[COUNTED, COUNTED_THIN], [COUNTED, UNFINISHED_THIN], [UNFINISHED, COUNTED_THIN]]


@pytest.mark.parametrize("result", [NEGATIVE, POSITIVE, SEXUAL, INVALID])
def test_the_readers_eye_outranks_any_finding(result):
    assert {objections(result, films) for films in FILMS} == {()}


@pytest.mark.parametrize(("result", "found"), [(NEGATIVE, ()), (SEXUAL, GAMETOCYTE)])
@pytest.mark.parametrize("own_parasites", [0, 29, 30])
@pytest.mark.parametrize("method", Method)
def test_the_box_alone_clears_nobody_until_it_is_checked_on_thirty_own_parasites(method, own_parasites, result, found):
    film = assess(tally(found, cells=1200, standard_fields=100, own_scores=[1.0] * own_parasites))
    refused = method is Method.BOX and own_parasites < 30
    objected = hold_against(replace(result, method=method), Evidence([film])).objections
    assert objected == (Objection.LIMIT_UNCHECKED,) * refused


@pytest.mark.parametrize("film", [NONE_SEEN, UNREVIEWED, TOO_LITTLE, COUNTED])
@pytest.mark.parametrize("method", [Method.BOX, Method.BOTH])
def test_the_box_is_only_named_in_what_it_found(method, film):
    negative, positive = (objections(replace(result, method=method), [film]) for result in (NEGATIVE, POSITIVE))
    assert negative == (() if film is NONE_SEEN else (Objection.NEGATIVE_NEEDS_EYE,))
    assert positive == (() if film is COUNTED else (Objection.POSITIVE_NEEDS_EYE,))


@pytest.mark.parametrize(
    "films",
    [
        [thick(GAMETOCYTE, cells=20, standard_fields=1.4)],
        [thick(GAMETOCYTE + suspects(30))],
        [thick(GAMETOCYTE + suspects(1, Verdict.UNSURE))],
        [thick(GAMETOCYTE + suspects(1, CONFIRMED))],
        [thick(GAMETOCYTE, cells=100)],
        [thick(GAMETOCYTE), thin(suspects(1, CONFIRMED))],
        [thick(GAMETOCYTE), thin(suspects(1))],
        [thin(GAMETOCYTE)],
    ],
)
def test_gametocytes_only_takes_what_a_negative_takes(films):
    assert objections(replace(SEXUAL, method=Method.BOX), films) == (Objection.GAMETOCYTES_NEED_EYE,)
    assert suggested_answers(films, None).outcome is not Outcome.GAMETOCYTES_ONLY


def test_a_gametocyte_leaves_the_search_for_asexual_parasites_to_be_finished():
    assert thick(GAMETOCYTE, cells=600, standard_fields=40).advice.step is Step.KEEP_GOING
    searched = thick(GAMETOCYTE + suspects(30, Verdict.REJECTED))
    assert searched.advice.step is Step.SIGN_GAMETOCYTES
    for films in ([searched], [NONE_SEEN, thin(GAMETOCYTE)]):
        result = result_of(suggested_answers(films, None), films, None)
        assert (result.outcome, result.method, objections(result, films)) == (Outcome.GAMETOCYTES_ONLY, Method.BOX, ())
        assert reported_limit(result, films) == pytest.approx(20)


@pytest.mark.parametrize(
    ("result", "objection"),
    [
        (replace(NEGATIVE, film=Film.THIN), Objection.THIN_NEGATIVE),
        (replace(SEXUAL, film=Film.THIN), Objection.THIN_GAMETOCYTES_ONLY),
        (replace(POSITIVE, species=()), Objection.SPECIES_MISSING),
        (replace(POSITIVE, species=(Species.FALCIPARUM, Species.UNDETERMINED)), Objection.SPECIES_CONFLICT),
        (replace(NEGATIVE, species=(Species.VIVAX,)), Objection.SPECIES_NOT_POSITIVE),
        (replace(NEGATIVE, gametocytes=Gametocytes.SEEN), Objection.GAMETOCYTES_CONFLICT),
        (replace(SEXUAL, gametocytes=Gametocytes.NOT_SEEN), Objection.GAMETOCYTES_CONFLICT),
        (replace(SEXUAL, stages=(LifeStage.RING,)), Objection.GAMETOCYTES_CONFLICT),
        (replace(INVALID, reason=" "), Objection.REASON_MISSING),
        (replace(NEGATIVE, hand_count=HandCount(3, 500)), Objection.COUNT_CONFLICT),
        (replace(POSITIVE, hand_count=HandCount(0, 500)), Objection.COUNT_CONFLICT),
        (replace(POSITIVE, film=Film.THIN, hand_count=HandCount(5000, 30)), Objection.COUNT_CONFLICT),
        (replace(POSITIVE, hand_count=HandCount(3, 0)), Objection.CELLS_MISSING),
    ],
)
def test_a_result_that_contradicts_itself_is_refused(result, objection):
    assert objections(result, []) == (objection,)


@pytest.mark.parametrize(
    ("film", "parasites", "cells", "asked"),
    [
        (Film.THICK, 200, 2, (Query.FEW_CELLS, Query.VERY_DENSE)),
        (Film.THICK, 120, 1000, (Query.MANY_WHITE_CELLS,)),
        (Film.THIN, 60, 200, (Query.FEW_CELLS,)),
        (Film.THIN, 700, 1000, (Query.VERY_DENSE,)),
        (Film.THICK, 130, 260, ()),
        (Film.THICK, 510, 40, ()),
        (Film.THICK, 3, 1500, ()),
        (Film.THIN, 120, 1000, ()),
    ],
)
def test_an_implausible_hand_count_is_queried(film, parasites, cells, asked):
    assert queries(replace(POSITIVE, film=film, hand_count=HandCount(parasites, cells)), []) == asked


def test_a_result_that_denies_confirmed_parasites_is_queried():
    asked = (Query.PARASITES_CONFIRMED,)
    assert queries(NEGATIVE, [COUNTED]) == queries(SEXUAL, [COUNTED]) == queries(NEGATIVE, [thin(GAMETOCYTE)]) == asked
    assert queries(INVALID, [COUNTED]) == queries(replace(POSITIVE, count_pending=True), [thin(GAMETOCYTE)]) == asked
    assert queries(replace(SEXUAL, gametocytes=Gametocytes.SEEN), [thin(GAMETOCYTE)]) == ()


@pytest.mark.parametrize("film", [thick(suspects(70), standard_fields=10), thin(suspects(150), cells=1000)])
def test_a_negative_by_eye_is_queried_over_undecided_suspects(film):
    assert queries(NEGATIVE, [film]) == (Query.SUSPECTS_UNDECIDED,)


def test_a_positive_is_queried_over_a_doubt_and_over_a_dense_thin_film_that_nobody_reviewed():
    pending, one_yes = replace(BY_BOX, film=Film.THIN, count_pending=True), suspects(1, CONFIRMED, first_id=900)
    assert queries(BY_BOX, [COUNTED], unsure=1) == (Query.SUSPECTS_UNDECIDED,)
    assert queries(pending, [thin(one_yes + suspects(150), cells=1000)]) == (Query.SUSPECTS_UNDECIDED,)
    healthy = thin(one_yes + suspects(19), cells=1000)
    assert queries(pending, [healthy], unsure=1) == ()
    assert provisional_density(pending, [healthy], None, DEFAULTS) is None


@pytest.mark.parametrize(
    ("box", "film", "parasites", "cells", "far"),
    [
        (thick(suspects(900, CONFIRMED), cells=60, standard_fields=5), Film.THICK, 80, 1000, True),
        (thick(suspects(900, CONFIRMED), cells=60, standard_fields=5), Film.THIN, 80, 1000, False),
        (thick(suspects(90, CONFIRMED), cells=510), Film.THIN, 90, 510, True),
        (thick(suspects(90, CONFIRMED), cells=510), Film.THICK, 60, 500, False),
        (NONE_SEEN, Film.THICK, 100, 200, True),
        (NONE_SEEN, Film.THICK, 2, 500, False),
    ],
)
def test_a_hand_count_far_from_the_boxs_is_queried(box, film, parasites, cells, far):
    result = replace(POSITIVE, film=film, hand_count=HandCount(parasites, cells))
    assert queries(result, [box]) == ((Query.COUNT_DIFFERS,) if far else ())


def test_which_density_is_reported():
    assert reported_density(BY_BOX, [COUNTED], 8000).per_ul == 4000
    assert reported_density(replace(BY_BOX, film=Film.THIN), [COUNTED, COUNTED_THIN], 5e6).per_ul == 50_000
    assert reported_density(replace(BY_BOX, hand_count=HandCount(130, 260)), [COUNTED], 6000).per_ul == 3000
    assert reported_density(BY_BOX, [UNFINISHED], 8000) is None
    assert reported_density(replace(BY_BOX, count_pending=True), [COUNTED], 8000) is None
    assert reported_density(POSITIVE, [COUNTED], 8000) is None
    assert reported_density(NEGATIVE, [COUNTED], 8000) is None


@pytest.mark.parametrize("films", [[COUNTED], [UNFINISHED], [COUNTED, UNFINISHED_THIN]])
def test_a_thick_count_is_not_signed_as_the_thin_films(films):
    assert objections(replace(BY_BOX, film=Film.THIN), films) == (Objection.OTHER_FILM_COUNTED,)


def test_a_dense_thin_film_is_reported_before_its_count_is_finished():
    pending = replace(BY_BOX, film=Film.THIN, count_pending=True)
    assert provisional_density(pending, [UNFINISHED_THIN], None, DEFAULTS).percent == pytest.approx(19.9)
    beside_thick = provisional_density(BY_BOX, [COUNTED, UNFINISHED_THIN], COUNTED.density, DEFAULTS)
    assert beside_thick.percent == pytest.approx(19.9)
    assert provisional_density(BY_BOX, [COUNTED, COUNTED_THIN], COUNTED.density, DEFAULTS) is None


def test_a_negative_by_eye_claims_no_detection_limit():
    assert reported_limit(replace(NEGATIVE, method=Method.BOX), [NONE_SEEN]) == 20
    assert reported_limit(NEGATIVE, [NONE_SEEN]) is None


@pytest.mark.parametrize("films", FILMS)
def test_a_hand_count_added_to_a_thin_film_stays_on_it(films):
    released = replace(POSITIVE, film=Film.THIN, count_pending=True)
    for answers in (suggested_answers(films, released), Answers(outcome=Outcome.POSITIVE)):
        result = result_of(replace(answers, hand_parasites=120, hand_cells=1000), films, released)
        assert (result.film, result.count_pending) == (Film.THIN, False)


@pytest.mark.parametrize("method", [None, Method.EYE, Method.BOTH])
def test_the_boxs_count_is_added_to_a_result_released_by_eye(method):
    released = replace(POSITIVE, count_pending=True)
    result = result_of(replace(suggested_answers([COUNTED], released), method=method), [COUNTED], released)
    assert (result.method, reported_density(result, [COUNTED], 8000).per_ul) == (Method.BOTH, 4000)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    answers=st.builds(
        Answers,
        outcome=st.sampled_from(Outcome),
        method=st.none() | st.sampled_from(Method),
        film=st.none() | st.sampled_from(Film),
        species=st.sampled_from([(), (Species.VIVAX,)]),
        count_pending=st.booleans(),
    ),
    films=st.sampled_from(FILMS),
    former=st.sampled_from([None, NEGATIVE, BY_BOX, replace(POSITIVE, film=Film.THIN, count_pending=True)]),
)
def test_a_signed_density_is_of_the_signed_film_and_an_untouched_amendment_changes_nothing(answers, films, former):
    result = result_of(answers, films, former)
    density = reported_density(result, films, 8000)
    assert density is None or (density.film is result.film and not density.provisional)
    if not result.count_pending:
        assert result_of(suggested_answers(films, result), films, result) == result
