"""Parasites per microlitre, from counts that a detector made and a reader checked."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import takewhile

from smearbox.exam.intervals import Estimate, Z, poisson, product, share
from smearbox.exam.sample import is_settled, reviewed_sample, sample_in_force, strata_for
from smearbox.exam.tally import Suspect, Tally, Verdict, unreviewed, unsure
from smearbox.exam.terms import Film, LifeStage
from smearbox.exam.thresholds import Thresholds
from smearbox.exam.true_share import parasites_among_the_rest


@dataclass(frozen=True)
class Density:
    """`parasites` / `cells` x `cells_per_ul`, with its 95% interval.

    `at_least`: the film is so crowded that parasites merge, or it counts the confirmed parasites alone.
    `provisional`: the count or the review is unfinished.
    """

    film: Film
    per_ul: float
    low_per_ul: float
    high_per_ul: float
    parasites: float
    cells: float
    cells_per_ul: float
    at_least: bool = False
    provisional: bool = False

    @property
    def percent(self) -> float | None:
        """Infected red cells in a hundred. A thick film has no red cells."""
        return self._percent(self.per_ul)

    @property
    def low_percent(self) -> float | None:
        return self._percent(self.low_per_ul)

    @property
    def high_percent(self) -> float | None:
        return self._percent(self.high_per_ul)

    def with_blood_count(self, cells_per_ul: float) -> "Density":
        """The same count, for blood with another number of cells."""
        factor = cells_per_ul / self.cells_per_ul
        low, value, high = (number * factor for number in (self.low_per_ul, self.per_ul, self.high_per_ul))
        return replace(self, per_ul=value, low_per_ul=low, high_per_ul=high, cells_per_ul=cells_per_ul)

    def _percent(self, per_ul: float) -> float | None:
        return min(100.0, 100 * per_ul / self.cells_per_ul) if self.film is Film.THIN else None


def plain_density(film: Film, parasites: int, cells: int, cells_per_ul: float) -> Density | None:
    """The density of a count that is taken as it stands, such as one by eye. None without cells."""
    if not cells:
        return None
    count = poisson(parasites)
    by_cells = _chance_in(cells).inverse()
    spread = product(count, by_cells) if parasites else Estimate(0.0, 0.0, count.high * by_cells.high)
    low, high = (number * cells_per_ul / cells for number in (spread.low, spread.high))
    return Density(film, parasites * cells_per_ul / cells, low, high, parasites, cells, cells_per_ul)


def suspect_density(tally: Tally, thresholds: Thresholds) -> Density | None:
    """The density if every suspect is what the detector says it is."""
    if tally.wrong_scale:
        return None
    asexual = sum(suspect.stage is not LifeStage.GAMETOCYTE for suspect in tally.suspects)
    return plain_density(tally.film, asexual, tally.cells, cells_per_ul(tally, thresholds))


def corrected_density(tally: Tally, thresholds: Thresholds) -> Density | None:
    """Suspects x their confirmed share / sensitivity, over the corrected cells. None until a parasite is confirmed."""
    confirmed = len(tally.asexual)
    if not confirmed or not tally.cells or tally.wrong_scale:
        return None
    sensitivity = tally.sensitivity_at(tally.performance.threshold)
    if not sensitivity:
        return None

    # Parasites marked by hand are among the misses that the sensitivity stands for, so they only set a floor.
    floor = confirmed * sensitivity
    found = true_suspects(tally, thresholds)
    found = Estimate(max(found.value, floor), max(found.low, floor), max(found.high, floor))
    if not (borne_out := _is_borne_out(tally, thresholds, found.value)):
        known = max(floor, sum(suspect.detected for suspect in tally.asexual))
        found = Estimate(known, known, found.high)
    per_ul = cells_per_ul(tally, thresholds)
    density = product(
        found,
        _chance_in(found.value),
        share(sensitivity * tally.performance.parasites, tally.performance.parasites).inverse(),
        _chance_in(tally.cells).inverse(),
        film_error(tally),
    ).times(per_ul / tally.corrected_cells)
    settled = is_settled(suspects_for_density(tally, thresholds)) and not unsure(tally.decided)
    # Whole numbers, as in a count by hand, so that the counts on a report give its density.
    parasites, cells = round(found.value / sensitivity), max(round(tally.corrected_cells), 1)
    return Density(
        tally.film,
        parasites * per_ul / cells,
        density.low,
        density.high,
        parasites=parasites,
        cells=cells,
        cells_per_ul=per_ul,
        at_least=is_crowded(tally, thresholds) or not borne_out,
        provisional=not settled or tally.cells < cells_to_count(tally, thresholds),
    )


def film_error(tally: Tally) -> Estimate:
    """By what factor a density is off, through doubt about the parasites and cells that this film hides."""
    found = Estimate(*(tally.sensitivity_at(tally.performance.threshold, errors) for errors in (0, Z, -Z)))
    error = product(found, tally.stretches.cell_factor).inverse()
    return error.times(1 / error.value)


def suspects_for_density(tally: Tally, thresholds: Thresholds) -> tuple[Suspect, ...]:
    """What must be decided before the density is final, best first. The random sample alone tells a crowded film."""
    sample = sample_in_force(tally, thresholds)
    strata = () if may_be_crowded(tally, thresholds) else strata_for(sample, tally, thresholds)
    return tuple(sorted((*sample, *strata), key=lambda suspect: -suspect.score))


def true_suspects(tally: Tally, thresholds: Thresholds) -> Estimate:
    """How many of the suspects are asexual parasites.

    The best ones, down to the first that is unreviewed, and those of the samples are known, and show how the share of
    parasites falls with the rank. Other decisions may be the reader's pick of the obvious, and only set bounds.
    """
    total = len(tally.suspects)
    decided = [suspect for suspect in tally.decided if suspect.detected]
    least = sum(suspect.in_density for suspect in decided)
    most = total - sum(suspect.verdict is not Verdict.UNSURE and not suspect.in_density for suspect in decided)

    known = {suspect.id for suspect in takewhile(lambda suspect: suspect.verdict, tally.suspects)}
    if sample := reviewed_sample(tally, thresholds):
        strata = strata_for(sample.suspects, tally, thresholds)
        # Half a sample is the half that was easy to decide.
        known |= {suspect.id for suspect in (*sample.suspects, *(() if unreviewed(strata) else strata))}
    verdicts = {
        rank: suspect.in_density
        for rank, suspect in enumerate(tally.suspects)
        if suspect.id in known and suspect.verdict is not Verdict.UNSURE
    }
    among_known, rest = sum(verdicts.values()), total - len(verdicts)
    if sample and verdicts and rest:
        others = parasites_among_the_rest(verdicts, total)
    else:
        # Until the sample is whole, only the detector's record is a guide. The higher guess is the safer: it is not
        # taken for a mild infection, and it brings the sample sooner.
        guess = max(rest - tally.expected_false, _true_by_scores(tally) - among_known, 0)
        others = Estimate(min(guess, rest), 0, rest)
    value, low, high = (min(max(among_known + n, least), most) for n in (others.value, others.low, others.high))
    return Estimate(value, low, high)


def cells_to_count(tally: Tally, thresholds: Thresholds) -> int:
    """Thick: 200 white cells if the field that reached them brought the parasites to 100, else 500. Thin: 5,000."""
    if tally.film is Film.THIN:
        return thresholds.thin_count_cells
    cells = suspects = fields = 0
    for counted in tally.fields:
        fields += 1
        cells += counted.cells
        suspects += sum(suspect.detected for suspect in counted.suspects)
        if cells >= thresholds.short_count_cells:
            break
    else:
        return thresholds.short_count_cells
    # Only a review changes the target. If later fields could, the advice would swing between the two.
    sample = reviewed_sample(tally, thresholds)
    parasites = suspects * tally.of_first(max(fields, sample.fields if sample else 0), _true_share, thresholds)
    short = round(parasites) >= thresholds.short_count_parasites
    return thresholds.short_count_cells if short else thresholds.long_count_cells


def is_crowded(tally: Tally, thresholds: Thresholds) -> bool:
    """Whether a thick film's parasites lie so close that they merge. Only the reviewed sample can say so."""
    return may_be_crowded(tally, thresholds) and is_settled(sample_in_force(tally, thresholds))


def may_be_crowded(tally: Tally, thresholds: Thresholds) -> bool:
    """Whether a thick film is crowded, as far as its suspects have been reviewed."""
    # One small press with a cluster in it is not yet a crowded film.
    crowd = thresholds.crowded_per_standard_field * max(tally.standard_fields, 1.0)
    return tally.film is Film.THICK and len(tally.suspects) >= crowd and true_suspects(tally, thresholds).value >= crowd


def cells_per_ul(tally: Tally, thresholds: Thresholds) -> float:
    return tally.patient_cells_per_ul or thresholds.cells_per_ul(tally.film)


def alert_percent(density: Density, thresholds: Thresholds) -> int | None:
    """The highest alert level that a thin film's parasitaemia has reached."""
    levels = (thresholds.very_high_percent, thresholds.high_percent)
    return next((level for level in levels if round(density.percent or 0, 6) >= level), None)


def _is_borne_out(tally: Tally, thresholds: Thresholds, parasites: float) -> bool:
    """Whether a reader's decisions stand behind this many parasites: a sample, half of them, or a whole screen.

    Otherwise the figure is only the detector's guess, which one wrong Yes on a healthy film would make public.
    """
    enough = min(parasites / 2, thresholds.review_size)
    return len(tally.asexual) >= enough or reviewed_sample(tally, thresholds) is not None


def _true_share(tally: Tally, thresholds: Thresholds) -> float:
    return true_suspects(tally, thresholds).value / max(len(tally.suspects), 1)


def _true_by_scores(tally: Tally) -> float:
    """The parasites that would explain how many suspects score high. This holds on a cleaner slide than usual too."""
    performance = tally.performance
    found, false = tally.sensitivity_at(performance.threshold), performance.false_per_mm2_at(performance.threshold)
    if not found or not false:
        return 0.0
    # The score that best parts the two kinds on ordinary film, and the share of each that reaches it on this.
    ordinary = performance.sensitivity_at(performance.threshold)
    best = max(
        (point for point in performance.curve if point.score >= performance.threshold),
        key=lambda point: (
            point.sensitivity / ordinary - point.false_per_mm2 / false,
            point.false_per_mm2,
            point.score,
        ),
    )
    score, false_share = best.score, best.false_per_mm2 / false
    gap = tally.sensitivity_at(score) / found - false_share
    high = bisect_right(tally.suspects, -score, key=lambda suspect: -suspect.score)
    return (high - false_share * len(tally.suspects)) / gap if gap > 0 else 0.0


def _chance_in(count: float) -> Estimate:
    """By what factor a count of about this size is off, through chance alone."""
    whole = max(1, round(count))
    return poisson(whole).times(1 / whole)
