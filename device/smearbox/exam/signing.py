"""From a reader's answers to a result with its figures, and the answers that the box suggests."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from smearbox.exam.assessment import Assessment, conclude
from smearbox.exam.density import Density, alert_percent, plain_density
from smearbox.exam.evidence import Evidence
from smearbox.exam.limit import stated_limit
from smearbox.exam.result import Gametocytes, HandCount, Method, Outcome, Result, Species
from smearbox.exam.terms import Film, LifeStage
from smearbox.exam.thresholds import Thresholds


@dataclass(frozen=True, kw_only=True)
class Answers:
    """What a reader fills in. A method or a film that is left out is the usual one."""

    outcome: Outcome | None = None
    method: Method | None = None
    film: Film | None = None
    species: Sequence[Species] = ()
    stages: Sequence[LifeStage] = ()
    gametocytes: Gametocytes = Gametocytes.NOT_ASSESSED
    hand_parasites: int | None = None
    hand_cells: int | None = None
    count_pending: bool = False
    reason: str = ""


def result_of(answers: Answers, films: Sequence[Assessment], former: Result | None) -> Result:
    """The result that some answers amount to. `films` are those that the box read, and `former` is in force."""
    outcome, gametocytes = answers.outcome, answers.gametocytes
    if outcome is None:
        raise ValueError("a result needs an outcome")
    parasites, cells = answers.hand_parasites, answers.hand_cells
    # Only an amendment can take back what a person said of a parasite.
    stages = {*answers.stages, *(_named_stages(answers, films) if not former or former.count_pending else ())}
    seen = outcome is Outcome.GAMETOCYTES_ONLY or LifeStage.GAMETOCYTE in stages
    counted = None if parasites is cells is None else HandCount(parasites or 0, cells or 0)
    pending = answers.count_pending and outcome is Outcome.POSITIVE and counted is None
    released = former if former and former.count_pending and outcome is Outcome.POSITIVE else None
    method = answers.method or (released.method if released else _usual_method(films))
    takes_box_count = released and not pending and not counted and any(film.final_density for film in films)
    if (counted and method is Method.BOX) or (takes_box_count and method is Method.EYE):
        method = Method.BOTH
    return Result(
        outcome,
        method,
        answers.film or _usual_film(outcome, films, former, by_hand=counted is not None),
        species=tuple(species for species in Species if species in answers.species),
        stages=tuple(stage for stage in LifeStage if stage in stages),
        gametocytes=Gametocytes.SEEN if seen and gametocytes is Gametocytes.NOT_ASSESSED else gametocytes,
        hand_count=counted,
        count_pending=pending,
        reason=answers.reason if outcome is Outcome.INVALID else "",
    )


def suggested_answers(films: Sequence[Assessment], former: Result | None) -> Answers:
    """The answers of the result in force, or else what the box found."""
    found = _from_box(films)
    if former is None:
        return found
    if former.count_pending:
        assessed = former.gametocytes is not Gametocytes.NOT_ASSESSED
        counted = any(film.final_density for film in films)
        return replace(
            found,
            outcome=former.outcome,
            species=former.species,
            method=Method.BOTH if counted and former.method is Method.EYE else former.method,
            # A count by hand may follow, and red cells must never be taken for white ones.
            film=found.film if counted and former.film is Film.THICK else former.film,
            stages=(*former.stages, *found.stages),
            gametocytes=former.gametocytes if assessed else found.gametocytes,
        )
    hand = former.hand_count
    return Answers(
        outcome=former.outcome,
        method=former.method,
        film=former.film,
        species=former.species,
        stages=former.stages,
        gametocytes=former.gametocytes,
        hand_parasites=hand.parasites if hand else None,
        hand_cells=hand.cells if hand else None,
        reason=former.reason,
    )


def adds_the_count(result: Result, former: Result) -> bool:
    """Whether a result finishes one whose count was pending, and takes back nothing that was released."""
    released = set(former.species) - {Species.UNDETERMINED}
    finishes = former.count_pending and not result.count_pending
    return finishes and result.outcome is former.outcome and released <= set(result.species)


def reported_density(result: Result, films: Sequence[Assessment], cells_per_ul: float) -> Density | None:
    """The hand count if there is one, else the box's finished count. Both are of the result's own film."""
    if result.outcome is not Outcome.POSITIVE or result.count_pending:
        return None
    if count := result.hand_count:
        return plain_density(result.film, count.parasites, count.cells, cells_per_ul)
    if result.method is Method.EYE:
        return None
    return next((film.final_density for film in films if film.film is result.film), None)


def provisional_density(
    result: Result, films: Sequence[Assessment], reported: Density | None, thresholds: Thresholds
) -> Density | None:
    """The box's count of the thin film so far, where the reported density would leave the clinician without it.

    Any positive has it if it raises an alert. So has one whose count is pending, unless it is a mere floor that could
    pass for a light infection.
    """
    thin = next((film.density for film in films if film.film is Film.THIN), None)
    if thin is None or result.outcome is not Outcome.POSITIVE or (reported and reported.film is Film.THIN):
        return None
    return thin if (result.count_pending and not thin.at_least) or alert_percent(thin, thresholds) else None


def reported_limit(result: Result, films: Sequence[Assessment]) -> float | None:
    """The detection limit of a result that claims no asexual parasite. The box knows none for a reader's eye."""
    if result.method is Method.EYE or result.outcome not in (Outcome.NEGATIVE, Outcome.GAMETOCYTES_ONLY):
        return None
    limit = next((film.detection_limit_per_ul for film in films if film.rules_out_asexual), None)
    return limit and stated_limit(limit)


def _named_stages(answers: Answers, films: Sequence[Assessment]) -> set[LifeStage]:
    """The stages that readers named on the films, but for those that the answers deny outright."""
    named = Evidence(films).stages
    if answers.gametocytes is Gametocytes.NOT_SEEN:
        named -= {LifeStage.GAMETOCYTE}
    if answers.outcome is Outcome.GAMETOCYTES_ONLY:
        return named & {LifeStage.GAMETOCYTE}
    return named if answers.outcome is Outcome.POSITIVE else set()


def _usual_method(films: Sequence[Assessment]) -> Method:
    # Never "by eye" by default for a slide that the box read: the reader must say that they looked.
    return Method.BOX if films else Method.EYE


def _usual_film(outcome: Outcome | None, films: Sequence[Assessment], former: Result | None, *, by_hand: bool) -> Film:
    if outcome in (Outcome.NEGATIVE, Outcome.GAMETOCYTES_ONLY):
        # Never a thick film that the box did not see, when it saw a thin one: the reader must say that they read it.
        return Film.THIN if {film.film for film in films} == {Film.THIN} else Film.THICK
    density = conclude(films).density
    if former and (by_hand or density is None):
        return former.film
    if density:
        counted = [film.film for film in films if film.final_density]
        return former.film if former and not former.count_pending and former.film in counted else density.film
    return films[0].film if films else Film.THICK


def _from_box(films: Sequence[Assessment]) -> Answers:
    evidence = Evidence(films)
    outcome, gametocytes = None, evidence.gametocytes
    if evidence.asexual:
        outcome = Outcome.POSITIVE
    elif evidence.rules_out_asexual:
        outcome = Outcome.GAMETOCYTES_ONLY if gametocytes else Outcome.NEGATIVE
    return Answers(
        outcome=outcome,
        method=_usual_method(films),
        film=_usual_film(outcome, films, None, by_hand=False),
        stages=tuple(stage for film in films for stage in film.stages),
        gametocytes=Gametocytes.SEEN if gametocytes else Gametocytes.NOT_ASSESSED,
        count_pending=evidence.asexual > 0 and not any(film.final_density for film in films),
    )
