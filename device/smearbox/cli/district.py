"""smearbox district"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from smearbox.appliance.provisioning.clinic_sheet import clinic_names
from smearbox.cli.writing import write_whole
from smearbox.errors import TranslatableError
from smearbox.records.totals import Month
from smearbox.reports.dhis2 import dhis2_csv
from smearbox.reports.district.clinics import Clinic, join_files
from smearbox.reports.district.page import District, district_page
from smearbox.reports.district.tables import district_csv, district_values, tests_not_in_dhis2
from smearbox.reports.month_file import LARGEST_MONTH_FILE_BYTES, MonthFile, MonthFileError, read_month_file
from smearbox.tables import LARGEST_BYTES, TableError, plain_word
from smearbox.translations import LANGUAGES, N_

_PAGE, _SPREADSHEET, _DHIS2 = "district.html", "district.csv", "dhis2.csv"


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to write to.")
@click.option(
    "--month",
    type=Month.parse,
    metavar="YYYY-MM",
    help="Report on this month, and put it alone in the DHIS2 file. By default, the last in any file, and all months.",
)
@click.option(
    "--clinics",
    "sheet",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The sheet of clinics, so that one that has never sent a file is named too.",
)
@click.option("--language", type=click.Choice(list(LANGUAGES)), default="en", help="The page's language.")
def district(files: tuple[Path, ...], out: Path, month: Month | None, sheet: Path | None, language: str) -> None:
    """Join the boxes' monthly files into a district's report.

    FILES are monthly files, or folders of them. It writes district.html, district.csv and dhis2.csv.
    """
    unread: dict[str, TranslatableError] = {}
    own = {(out / name).resolve() for name in (_PAGE, _SPREADSHEET, _DHIS2)} | {sheet and sheet.resolve()}
    read = _read((path for path in _paths(files) if path.resolve() not in own), unread)
    clinics = join_files(file for file in read if month is None or file.month <= str(month))
    for name, error in unread.items():
        click.echo(f"Not read: {name}: {error}", err=True)
    months = sorted({each for clinic in clinics for box in clinic.boxes for each in box.months})
    if not months:
        raise click.ClickException(f"No monthly file{f' up to {month}' if month else ''} could be read.")
    if sheet:
        clinics += _never_heard_from(sheet, clinics)
    report = District(clinics, str(month or months[-1]), [str(month)] if month else months, unread)
    write_whole(out / _PAGE, district_page(report, language))
    write_whole(out / _SPREADSHEET, district_csv(clinics))
    write_whole(out / _DHIS2, dhis2_csv(district_values(clinics, report.dhis2_months)))
    for clinic in clinics:
        if tests := tests_not_in_dhis2(clinic, report.dhis2_months):
            click.echo(f"Tests of {clinic.name} that {_DHIS2} leaves out: {tests}", err=True)
    click.echo(f"Month         {report.month}\nClinics       {len(clinics)}\nNeed a visit  {len(report.visits())}")
    click.echo(f"Open {out / _PAGE}.")


def _paths(given: Iterable[Path]) -> Iterator[Path]:
    for path in given:
        if path.is_dir():
            found = (each for each in path.rglob("*") if each.is_file())
            yield from sorted(
                each for each in found if not any(part[0] == "." for part in each.relative_to(path).parts)
            )
        else:
            yield path


def _read(paths: Iterable[Path], unread: dict[str, TranslatableError]) -> Iterator[MonthFile]:
    """The files that can be read. The others are put into `unread`."""
    for path in paths:
        try:
            with path.open("rb") as file:
                content = file.read(LARGEST_MONTH_FILE_BYTES + 1)
            yield read_month_file(content)
        except MonthFileError as error:
            unread[click.format_filename(path)] = MonthFileError(
                error.template
            )  # The error itself holds the whole file.
        except OSError as error:
            problem = MonthFileError(N_("This file cannot be opened: %(reason)s."), reason=error.strerror)
            unread[click.format_filename(path)] = problem


def _never_heard_from(sheet: Path, clinics: list[Clinic]) -> list[Clinic]:
    heard = {plain_word(clinic.name) for clinic in clinics}
    try:
        with sheet.open("rb") as file:
            names = dict.fromkeys(clinic_names(file.read(LARGEST_BYTES + 1)))
    except TableError as error:
        raise click.ClickException(f"{sheet}: {error}") from error
    return [Clinic(name, "", []) for name in names if plain_word(name) not in heard]
