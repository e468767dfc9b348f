"""The rule of signing over random evidence and random results. What must hold is worked out from the raw suspects."""

from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from smearbox.exam.assessment import assess
from smearbox.exam.density import alert_percent
from smearbox.exam.evidence import Evidence
from smearbox.exam.objections import hold_against
from smearbox.exam.result import Gametocytes, Method, Outcome, Species
from smearbox.exam.signing import Answers, provisional_density, reported_density, result_of, suggested_answers
from smearbox.exam.tally import Suspect, Verdict
from smearbox.exam.terms import Film, LifeStage
from smearbox.exam.thresholds import DEFAULTS
from tallies import tally

# Runs of suspects that a reader treated alike, best first.
RUNS = st.lists(
    st.tuples(
        st.sampled_from([1, 3, 30, 200]),
        st.sampled_from(
            [None, Verdict.REJECTED, Verdict.REJECTED, Verdict.CONFIRMED, Verdict.CONFIRMED, Verdict.UNSURE]
        ),
        st.sampled_from([None, None, LifeStage.RING, LifeStage.GAMETOCYTE]),
    ),
    max_size=3,
)


@st.composite
def tallies(draw, film):
    words = [(verdict, stage) for size, verdict, stage in draw(RUNS) for _ in range(size)]
    found = [Suspect(n, 0.99 - n / 2000, stage, verdict) for n, (verdict, stage) in enumerate(words)]
    cells = draw(st.sampled_from([40, 600] if film is Film.THICK else [1000, 5000]))
    return tally(found, cells=cells, standard_fields=draw(st.sampled_from([100, 100, 5])), film=film)


@st.composite
def answers(draw):
    """Mostly answers that do not contradict themselves, so that they get as far as the evidence."""
    outcome = draw(st.sampled_from([*Outcome, Outcome.POSITIVE]))
    given = Answers(outcome=outcome, method=draw(st.sampled_from(Method)), reason="Washed off")
    if outcome is not Outcome.POSITIVE:
        return given
    parasites, cells = draw(st.sampled_from([(None, None), (None, None), (3, 500), (80, 1000), (400, 200)]))
    return replace(
        given,
        film=draw(st.none() | st.sampled_from(Film)),
        species=draw(st.lists(st.sampled_from(Species), min_size=1, max_size=2)),
        stages=draw(st.lists(st.sampled_from(LifeStage), max_size=1)),
        gametocytes=draw(st.sampled_from(Gametocytes)),
        hand_parasites=parasites,
        hand_cells=cells,
        count_pending=draw(st.booleans()),
    )


FILMS = st.tuples(st.none() | tallies(Film.THICK), st.none() | tallies(Film.THIN)).map(lambda two: [*filter(None, two)])
UNREAD = st.sampled_from([0, 0, 0, 2])


def evidence_of(counted, unread=0):
    doubts = sum(suspect.verdict is Verdict.UNSURE for film in counted for suspect in film.suspects)
    return Evidence([assess(film) for film in counted], unsure=doubts, unread_files=unread, excuses_check=True)


@settings(derandomize=True, deadline=None, max_examples=1000)
@given(FILMS, UNREAD, answers())
def test_a_result_that_passes_unasked_agrees_with_all_that_the_box_holds(counted, unread, answers):
    evidence = evidence_of(counted, unread)
    result = result_of(answers, evidence.films, None)
    check = hold_against(result, evidence)
    if check.objections or check.queries:
        return
    positive, final = result.outcome is Outcome.POSITIVE, not result.count_pending
    everything = [suspect for film in counted for suspect in film.suspects]
    confirmed = [suspect for suspect in everything if suspect.verdict is Verdict.CONFIRMED]
    for parasite in confirmed:
        assert result.gametocytes is Gametocytes.SEEN if parasite.stage is LifeStage.GAMETOCYTE else positive
        assert parasite.stage is None or parasite.stage in result.stages
    if result.outcome is Outcome.INVALID:
        return
    assert Species.UNDETERMINED not in result.species or len(result.species) == 1
    if final:
        assert not unread
        assert all(suspect.verdict is not Verdict.UNSURE for suspect in everything)
    if not positive:
        assert all(suspect.verdict for film in counted for suspect in film.suspects[:24])
    if result.method is not Method.EYE:
        assert positive == any(parasite.stage is not LifeStage.GAMETOCYTE for parasite in confirmed)
        assert positive or any(film.film is Film.THICK and film.standard_fields > 99 for film in counted)

    density = reported_density(result, evidence.films, DEFAULTS.cells_per_ul(result.film))
    provisional = provisional_density(result, evidence.films, density, DEFAULTS)
    for film in counted:
        sure = len(film.asexual) * DEFAULTS.cells_per_ul(film.film) / film.cells
        if density and density.film is film.film and len(film.asexual) >= 30:
            assert density.per_ul > sure / 4
        if film.film is Film.THIN and provisional:
            assert len(film.asexual) >= min(24, provisional.parasites / 2) or len(film.decided) >= 24
        if film.film is Film.THIN and len(film.asexual) >= 0.04 * film.cells and not result.hand_count:
            assert any(alert_percent(figure, DEFAULTS) for figure in (density, provisional) if figure)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(FILMS)
def test_what_the_box_suggests_is_never_refused_nor_queried_once_every_suspect_is_decided(counted):
    evidence = evidence_of(counted)
    suggested = suggested_answers(evidence.films, None)
    if suggested.outcome is not None:
        species = (Species.VIVAX,) if suggested.outcome.has_parasites else ()
        check = hold_against(result_of(replace(suggested, species=species), evidence.films, None), evidence)
        decided = all(
            each.verdict in (Verdict.CONFIRMED, Verdict.REJECTED) for film in counted for each in film.suspects
        )
        assert not check.objections
        assert not (decided and check.queries)
