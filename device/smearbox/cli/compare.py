"""smearbox compare"""

import gc
import json
from collections.abc import Iterator
from pathlib import Path

import click

from smearbox.cli.writing import write_whole
from smearbox.errors import SmearboxError
from smearbox.exam.accuracy import Proportion
from smearbox.exam.result import Method
from smearbox.reports.study.evaluation import Fate, Pairing, Study, evaluate
from smearbox.reports.study.headings import Test
from smearbox.reports.study.page import FATES, study_page, title_of
from smearbox.reports.study.sheets import LIMITS, Sheet, read_sheet
from smearbox.reports.study.tables import row_numbers, study_csv, study_json
from smearbox.translations import LANGUAGES

_PAGE, _SPREADSHEET = "comparison.html", "comparison.csv"
_MOST_NAMED = 5
_SHEET = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("results", type=_SHEET)
@click.argument("reference", type=_SHEET)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help=f"Write {_PAGE} and {_SPREADSHEET} here.")
@click.option("--json", "as_json", is_flag=True, help="Print all the figures as JSON.")
@click.option("--against", default="", metavar="HEADING", help="The reference that leads, or one with an unusual name.")
@click.option("--language", type=click.Choice(list(LANGUAGES)), default="en", help="The page's language.")
def compare(results: Path, reference: Path, out: Path | None, as_json: bool, against: str, language: str) -> None:
    """Compare a study's results with expert microscopy, PCR or a rapid test.

    RESULTS is a register's export, a `scan --csv` table, or any sheet of codes and results. REFERENCE is a sheet of
    codes with one or more references. Each is CSV or xlsx.
    """
    written = [out / name for name in (_PAGE, _SPREADSHEET)] if out else []
    if clash := [path for path in written if path.exists() and (path.samefile(results) or path.samefile(reference))]:
        raise click.ClickException(f"The report would replace {clash[0]}. Give another folder as --out.")
    # A large study is millions of objects with no cycle among them, which the collector would walk again and again.
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)
    read, known = _read(results), _read(reference, against)
    if known.is_register and not (against or read.is_register or read.sources[0].test is Test.ESTIMATE):
        raise click.ClickException(
            f"{reference} is a register's export, so give it first. If it is the reference, add --against result."
        )
    study = evaluate(read, known)
    for warning in _warnings(study):
        click.echo(warning, err=True)
    if out:
        write_whole(out / _PAGE, study_page(study, language))
        write_whole(out / _SPREADSHEET, study_csv(study))
    if as_json:
        click.echo(json.dumps(study_json(study)))
        return
    for pairings in study.pairings:
        for pairing in pairings:
            click.echo(f"{title_of(study, pairing.source) or pairing.source.name} against {pairing.reference.name}")
            click.echo("".join(f"  {name:<32} {figure}\n" for name, figure in _summary(pairing)))
    click.echo(f"Open {out / _PAGE}." if out else "Give --out for all the figures, the plots and the slides.")


def _read(path: Path, chosen: str = "") -> Sheet:
    try:
        with path.open("rb") as file:
            return read_sheet(click.format_filename(path.name), file.read(LIMITS.size_bytes + 1), chosen)
    except SmearboxError as error:
        raise click.ClickException(f"{path}: {error}") from error
    except OSError as error:
        raise click.ClickException(f"{path} cannot be read: {error.strerror}.") from error


def _warnings(study: Study) -> Iterator[str]:
    for sheet in (study.results, study.references):
        # What the box wrote itself has many columns that a comparison does not need.
        if sheet.unread_headings and not any(title_of(study, source) for source in sheet.sources):
            yield f"Columns of {sheet.name} that were not read: {', '.join(sheet.unread_headings)}."
    outcomes = zip(*(pairing.outcomes for pairings in study.pairings for pairing in pairings), strict=True)
    if any(pairing.flow[Fate.CONFLICTING] for pairings in study.pairings for pairing in pairings):
        slides = [
            slide
            for slide, each in zip(study.slides, outcomes, strict=True)
            if any(outcome.fate is Fate.CONFLICTING for outcome in each)
        ]
        yield f"Codes not compared, as their rows contradict each other: {len(slides):,}. Keep one row of each."
        for slide in slides[:_MOST_NAMED]:
            for sheet, rows in ((study.results, slide.results), (study.references, slide.references)):
                if len(rows) > 1:
                    yield f"  {slide.code}: spreadsheet rows {row_numbers(rows[:10])} of {sheet.name}"
    if study.repeated:
        codes = ", ".join(slide.code for slide in study.repeated[:_MOST_NAMED])
        yield f"Codes in several rows, which count as one slide each: {len(study.repeated):,} ({codes})."
    if by_eye := study.methods.get(Method.EYE):
        yield f"Results that were read by eye, and count under “Box with its reader”: {by_eye:,}."
    if study.changed_models:
        yield "The model changed during this study, so these figures describe no single model."
    if study.simulated:
        yield f"Simulated slides, which say nothing of real film: {study.simulated:,}."


def _summary(pairing: Pairing) -> Iterator[tuple[str, str]]:
    for fate in reversed(Fate):
        if pairing.flow[fate] or fate is Fate.COMPARED:
            yield FATES[fate], f"{pairing.flow[fate]:,}"
    if found := pairing.findings:
        for name in ("sensitivity", "specificity"):
            yield name.capitalize(), _share(found.shares[name])
            if (worst := found.shares[f"{name}_with_undecided"]) != found.shares[name]:
                yield "  with no decision as wrong", _share(worst)
    elif pairing.roc:
        area = pairing.roc.area
        yield "Area under the ROC curve", f"{area.value:.2f} ({area.low:.2f} to {area.high:.2f})"
    else:
        yield "Area under the ROC curve", "- (it takes two positive and two negative slides)"
    yield "Counts within 25%", _share(pairing.counts.within_25_percent)


def _share(proportion: Proportion) -> str:
    if not (share := proportion.share):
        return "-"
    return f"{share.value:.1%} ({share.low:.1%} to {share.high:.1%}), {proportion.part:,} of {proportion.whole:,}"
