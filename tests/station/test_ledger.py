from hypothesis import given
from hypothesis import strategies as st

from smearbox.exam.tally import Suspect, Verdict
from smearbox.exam.terms import Film
from smearbox.records.examinations import Patient
from smearbox.records.slides import Slide
from smearbox.records.suspects import StoredSuspect
from smearbox.station.ledger import Ledger
from smearbox.vision.bundle import load_bundle, shipped_path

SIGHTS = st.lists(st.tuples(st.integers(0, 4), st.floats(0.3, 1), st.none() | st.sampled_from(Verdict)), max_size=12)


def tally_of(sights):
    ledger = Ledger(Slide(1, 1, Film.THICK, "", load_bundle(shipped_path(Film.THICK)).card.performance, True))
    for number, (key, score, verdict) in enumerate(sights):
        ledger.add_field(number, 0.01, 1)
        ledger.add_suspects([StoredSuspect(Suspect(number, score, verdict=verdict), number, key, (0, 0, 9, 9))])
    return ledger.tally(Patient("P-1"))


@given(SIGHTS)
def test_an_object_is_one_suspect_however_often_it_is_seen_and_stays_confirmed(sights):
    tally = tally_of(sights)
    assert len(tally.suspects) == len({key for key, _, _ in sights})
    assert len(tally.confirmed) == len({key for key, _, verdict in sights if verdict is Verdict.CONFIRMED})


def test_a_clearer_sight_of_a_rejected_object_is_shown_again():
    assert tally_of([(7, 0.4, Verdict.REJECTED), (7, 0.9, None)]).suspects == (Suspect(1, 0.9),)
