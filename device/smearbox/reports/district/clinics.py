"""Join boxes' monthly files into clinics, so that every examination counts once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from itertools import groupby

from smearbox.reports.month_file import BoxTotals, MonthFile

# One box's totals for a month, as one file has them.
_Copy = tuple[MonthFile, BoxTotals]


@dataclass(frozen=True, slots=True)
class Figures:
    tested: int = 0
    positive: int = 0

    @property
    def positivity(self) -> float | None:
        return self.positive / self.tested if self.tested else None


@dataclass(slots=True)
class BoxMonth:
    """A month at one microscope. `file` is its latest, and `totals` are those that count, each with its own file.

    It has `diverged` where a spare's corrected month counts, and the former box had results that no backup held.
    """

    file: MonthFile
    diverged: bool = False
    totals: list[_Copy] = field(default_factory=list)

    @property
    def figures(self) -> Figures:
        return sum_of(Figures(each.tested, each.positive) for _, each in self.totals)


@dataclass(frozen=True)
class BoxHistory:
    """The months of one box, and of those that it replaced, oldest first."""

    months: dict[str, BoxMonth]

    @property
    def latest(self) -> MonthFile:
        """The file of the last month."""
        return self.months[max(self.months)].file

    @property
    def last_saved(self) -> MonthFile:
        """The file that tells the box's present state. A resend of an old month may be the last to have been saved."""
        return max((month.file for month in self.months.values()), key=_age)


@dataclass(frozen=True)
class Clinic:
    """`name` is the box's identity where the clinic has not given its own."""

    name: str
    org_unit: str
    boxes: list[BoxHistory]

    def figures(self, month: str) -> Figures | None:
        """The clinic's figures for a month, or None if no box has sent them."""
        sent = [box.months[month].figures for box in self.boxes if month in box.months]
        return sum_of(sent) if sent else None


def sum_of(figures: Iterable[Figures]) -> Figures:
    listed = list(figures)
    return Figures(sum(each.tested for each in listed), sum(each.positive for each in listed))


def join_files(files: Iterable[MonthFile]) -> list[Clinic]:
    """The clinics, by name. The order of the files does not matter."""
    latest: dict[tuple[str, str], MonthFile] = {}
    for file in files:
        latest[file.box, file.month] = max(latest.get((file.box, file.month), file), file, key=_age)
    kept = [latest[key] for key in sorted(latest)]
    heirs = _heirs(kept)
    months: dict[tuple[str, str], BoxMonth] = {}
    for file in sorted(kept, key=_age):
        months[heirs[file.box], file.month] = BoxMonth(file)
    for copies in _copies(kept, heirs):
        file, totals = reduce(_newer_copy, copies)
        month = months[heirs[file.box], file.month]
        month.totals.append((file, totals))
        month.diverged |= any(_age(other) < _age(file) and _lacks_results_of(file, other) for other, _ in copies)

    clinics: dict[tuple[str, str], Clinic] = {}
    for _, keys in groupby(sorted(months), key=lambda key: key[0]):
        for stay in _stays([months[key] for key in keys]):
            org_unit = next((each.file.org_unit for each in reversed(stay) if each.file.org_unit), "")
            history = BoxHistory({each.file.month: each for each in stay})
            name = history.last_saved.clinic or history.latest.box
            clinics.setdefault((name.casefold(), org_unit), Clinic(name, org_unit, [])).boxes.append(history)
    return [clinics[key] for key in sorted(clinics)]


def _age(file: MonthFile) -> tuple[object, ...]:
    """A spare's file is later than any of the box that it replaced."""
    return len(file.former_boxes), file.sequence, file.saved_at


def _heirs(files: list[MonthFile]) -> dict[str, str]:
    """For each box, the one that now keeps its register at its clinic. A backup copied to another clinic makes none."""
    newest = {file.box: file for file in sorted(files, key=_age)}
    heirs = {box: box for box in newest}
    for file in sorted(newest.values(), key=_age):
        for former in file.former_boxes:
            if former in newest and _same_clinic(newest[former], file):
                heirs[former] = file.box
    return heirs


def _same_clinic(one: MonthFile, other: MonthFile) -> bool:
    if one.org_unit and other.org_unit:
        return one.org_unit == other.org_unit
    return not one.clinic or one.clinic.casefold() == other.clinic.casefold()


def _copies(files: list[MonthFile], heirs: dict[str, str]) -> Iterator[list[_Copy]]:
    """For each box and month, the copies of its totals, oldest first. Those of its own clinic shut the others out."""
    copies: defaultdict[tuple[str, str], list[_Copy]] = defaultdict(list)
    for file in sorted(files, key=_age):
        for totals in file.totals:
            copies[totals.box, file.month].append((file, totals))
    for (box, _), rivals in sorted(copies.items()):
        yield [(file, totals) for file, totals in rivals if heirs[file.box] == heirs.get(box)] or rivals


def _newer_copy(former: _Copy, spare: _Copy) -> _Copy:
    """The spare's, unless it only repeats a backup that the former box's file is ahead of."""
    history = spare[0].history
    if history and history.corrected:
        return spare
    ahead = _lacks_results_of(spare[0], former[0]) or former[1].signed > spare[1].signed
    return former if ahead else spare


def _lacks_results_of(spare: MonthFile, former: MonthFile) -> bool:
    inherited = spare.history.inherited_result if spare.history else None
    return bool(former.history and inherited is not None and former.history.last_result > inherited)


def _stays(months: list[BoxMonth]) -> list[list[BoxMonth]]:
    """A box that moves to another organisation unit leaves its earlier months with the former clinic."""
    stays: list[list[BoxMonth]] = [[]]
    org_unit = ""
    for month in months:
        if org_unit and month.file.org_unit not in ("", org_unit):
            stays.append([])
        stays[-1].append(month)
        org_unit = month.file.org_unit or org_unit
    return stays
