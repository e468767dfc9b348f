"""What needs the supervisor's visit, and what the DHIS2 file lacks."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from smearbox.exam.competence import LOWEST_LEVEL
from smearbox.exam.supervision import FEWEST_FILMS, STAIN_MONTHS, backup_is_overdue, fault_is_common, stain_is_falling
from smearbox.records.totals import Month
from smearbox.reports.district.clinics import BoxHistory
from smearbox.reports.words import FILM_FAULTS
from smearbox.translations import N_

_PARTS = {"camera": N_("Camera"), "model": N_("Model"), "storage": N_("Storage")}
# A box that reads a phone's photos has "none" for its camera.
_NO_FAULT = ("ok", "none")


@dataclass(frozen=True)
class Concern:
    """`code` names it for programs. `template` is in the catalogues, and so is `term`, which fills %(term)s."""

    code: str
    template: str
    values: dict[str, object] = field(default_factory=dict)
    term: str = ""


def concerns_of(box: BoxHistory, month: str) -> Iterator[Concern]:
    """What calls for a visit to a box, as of a month. What a silent box last said still stands."""
    last = max((each for each in box.months if each <= month), default=None)
    if last is None:
        return
    if last != month:
        yield Concern("silent", N_("Silent: its last file is for %(month)s."), {"month": Month.parse(last)})
    elif not box.months[month].figures.tested:
        yield Concern("no-tests", N_("No patient was tested this month."))
    if box.months[last].diverged:
        yield Concern("diverged", N_("The former box signed results after its backup. Check that the spare has them."))
    file = box.months[last].file
    for name, trust in file.readers.items():
        if trust.grade.level == LOWEST_LEVEL:
            yield Concern("reader-level-4", N_("%(reader)s is at level 4."), {"reader": name})
    if file.box_trust.grade.level == LOWEST_LEVEL:
        yield Concern("box-level-4", N_("The box is at level 4 on known slides."))
    yield from _film_concerns(box, last)
    state = box.last_saved if last == max(box.months) else file
    backup = state.condition.last_backup
    if backup is None:
        yield Concern("no-backup", N_("No backup has been made."))
    elif backup_is_overdue(backup, state.saved_at):
        yield Concern("no-backup", N_("No backup since %(day)s."), {"day": backup.date()})
    for part, fault in state.condition.health.items():
        if fault not in _NO_FAULT:
            yield Concern(
                f"{part}-fault", N_("%(term)s has a fault: %(fault)s."), {"fault": fault}, _PARTS.get(part, part)
            )


def stain_by_month(box: BoxHistory) -> dict[str, float]:
    """The months in which enough slides were measured."""
    films = {month: each.file.film for month, each in box.months.items()}
    return {
        month: film.stain_strength
        for month, film in films.items()
        if film and film.slides >= FEWEST_FILMS and film.stain_strength is not None
    }


def _film_concerns(box: BoxHistory, month: str) -> Iterator[Concern]:
    film = box.months[month].file.film
    if film is None:
        return
    stain, since = stain_by_month(box), str(Month.parse(month).plus(-STAIN_MONTHS))
    earlier = [strength for each, strength in stain.items() if since <= each < month]
    if month in stain and stain_is_falling(stain[month], earlier):
        values: dict[str, object] = {"now": round(100 * stain[month]), "before": round(100 * max(earlier, default=0))}
        yield Concern("falling-stain", N_("Falling stain: %(now)d%% of ordinary film, down from %(before)d%%."), values)
    for fault, slides in film.faults.items():
        if fault_is_common(slides, film.slides):
            values = {"part": slides, "whole": film.slides}
            yield Concern(f"film-{fault}", N_("%(term)s on %(part)d of %(whole)d slides."), values, FILM_FAULTS[fault])
