from itertools import count

from hypothesis import given
from hypothesis import strategies as st

from smearbox.exam.tally import Suspect, Verdict
from smearbox.exam.terms import Film, Label, LifeStage
from smearbox.reading.ledger import Ledger
from smearbox.reading.outcome import Reading, Sighting
from smearbox.vision.bundle import load_bundle, shipped_path
from smearbox.vision.detection import Detection

PERFORMANCE = load_bundle(shipped_path(Film.THICK)).card.performance
SIGHTS = st.lists(st.tuples(st.integers(0, 4), st.floats(0.3, 1), st.none() | st.sampled_from(Verdict)), max_size=12)


def tally_of(sights):
    ledger = Ledger(Film.THICK, PERFORMANCE)
    for number, (key, score, verdict) in enumerate(sights):
        ledger.add_field(number, 0.01, 1)
        ledger.add_sight(number, key, Suspect(number, score, verdict=verdict))
    return ledger.tally()


@given(SIGHTS)
def test_an_object_is_one_suspect_however_often_it_is_seen_and_stays_confirmed(sights):
    tally = tally_of(sights)
    assert len(tally.suspects) == len({key for key, _, _ in sights})
    assert len(tally.confirmed) == len({key for key, _, verdict in sights if verdict is Verdict.CONFIRMED})


def test_a_clearer_sight_of_a_rejected_object_is_shown_again():
    assert tally_of([(7, 0.4, Verdict.REJECTED), (7, 0.9, None)]).suspects == (Suspect(1, 0.9),)


def test_readings_bring_their_counted_objects_at_their_best_score_and_never_the_models_stage():
    def parasite(score, key, *, counted):
        return Sighting(Detection(Label.PARASITE, score, (0, 0, 9, 9), LifeStage.GAMETOCYTE), counted, True, key)

    cell = Sighting(Detection(Label.WBC, 0.9, (20, 20, 60, 60)), True, True, 3)
    ledger = Ledger(Film.THICK, PERFORMANCE)
    first = parasite(PERFORMANCE.threshold, 1, counted=True)
    ledger.add_reading(Reading(None, 0.01, (cell, first), proposals=(first, parasite(0.01, 2, counted=False))))
    ledger.add_reading(Reading(None, 0.01, proposals=(parasite(0.99, 1, counted=False),)))
    assert (ledger.tally().cells, ledger.tally().suspects) == (1, (Suspect(1, 0.99, stage=None),))


@given(st.lists(st.lists(st.floats(0, 1), max_size=8), max_size=5), st.integers(1, 6))
def test_a_thin_films_review_is_its_best_proposals_from_a_tenth_however_they_came(fields, review_size):
    ledger, keys = Ledger(Film.THIN, PERFORMANCE, review_size=review_size), count()
    for scores in fields:
        seen = (Sighting(Detection(Label.PARASITE, score, (0, 0, 9, 9)), False, True, next(keys)) for score in scores)
        ledger.add_reading(Reading(None, 0.01, proposals=tuple(seen)))
    best = sorted((score for scores in fields for score in scores), reverse=True)
    least = min(0.1, PERFORMANCE.threshold)
    assert [each.score for each in ledger.tally().offered(review_size)] == [s for s in best[:review_size] if s >= least]
    assert len(ledger.tally().suspects) == sum(score >= PERFORMANCE.threshold for score in best)
