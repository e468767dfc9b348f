"""smearbox provision"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from smearbox.appliance.provisioning.box_settings import BoxSettings
from smearbox.appliance.provisioning.cards import Fleet, checked_options, planned_settings, write_settings
from smearbox.appliance.provisioning.clinic_sheet import read_clinic_sheet
from smearbox.appliance.provisioning.label import labels_pdf, page_url
from smearbox.errors import SmearboxError
from smearbox.records.control_sheet import read_control_sheet
from smearbox.tables import LARGEST_BYTES

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("paths", metavar="[SHEET] [CARD]...", nargs=-1, required=True, type=click.Path(True, path_type=Path))
@click.option("--name", help="The name of the box's Wi-Fi.")
@click.option("--password", help="Its password. By default the card keeps its own, or gets a random one.")
@click.option("--clinic", help="The clinic's name, for reports and the label.")
@click.option("--country", help="Where the box is used, as two letters, such as UG.")
@click.option("--time-zone", help="Such as Africa/Kampala. By default the box follows the phone.")
@click.option("--language", help="en, fr or pt.")
@click.option("--clinic-wifi-name", help="Join the clinic's own Wi-Fi whenever it is there.")
@click.option("--clinic-wifi-password")
@click.option("--clinic-wifi-address", help="A free address on the clinic's Wi-Fi, such as 192.168.1.50.")
@click.option("--motors", help="A motorised stage's board and port, such as grbl:/dev/ttyUSB0.")
@click.option("--controls", type=_FILE, help="With SHEET: a sheet of control slides and their known results.")
@click.option("--box", help="With SHEET: the box or clinic that CARD is for.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="smearbox-fleet",
    help="With SHEET: the folder for the labels and each box's settings file. Keep it: it holds the passwords.",
)
@click.option(
    "--label",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The PDF to print.  [default: smearbox-label.pdf; with SHEET, OUT/labels.pdf]",
)
def provision(
    paths: tuple[Path, ...], controls: Path | None, box: str | None, out: Path, label: Path | None, **given: str | None
) -> None:
    """Prepare flashed cards, and make their labels.

    CARD is the drive named SMEARBOX. Without a sheet, whatever is not given stays as it is on the card.

    SHEET is an xlsx or CSV file with a row for each box. Each new card becomes the next box that has none, so run the
    same command again for each card. The options fill empty cells.
    """
    options = {key: value for key, value in given.items() if value is not None}
    sheets, cards = [path for path in paths if not path.is_dir()], [path for path in paths if path.is_dir()]
    if len(sheets) > 1:
        raise click.UsageError("Give one sheet of clinics. A sheet of control slides goes after --controls.")
    if not sheets and (controls or box or len(cards) > 1):
        raise click.UsageError("--controls, --box and several cards need a sheet of clinics.")
    if sheets and options.keys() & {"name", "password", "clinic"}:
        raise click.UsageError("Each box's name, password and clinic come from the sheet.")
    if box and len(cards) != 1:
        raise click.UsageError("--box takes one card.")
    try:
        if sheets:
            _provision_fleet(_fleet(sheets[0], controls, options, out), cards, box, label or out / "labels.pdf")
        else:
            _provision_card(cards[0], options, label or Path("smearbox-label.pdf"))
    except OSError as error:
        raise click.ClickException(f"{error.filename or 'A file'} cannot be written: {error.strerror}.") from error


def _provision_card(card: Path, options: Mapping[str, str], label: Path) -> None:
    settings = planned_settings(card, options)
    _write_labels(label, [settings])
    write_settings(card, settings)
    click.echo(f"Wi-Fi     {settings.name}\nPassword  {settings.password}\nPage      {page_url()}")
    click.echo(f"Print {label}, and eject the card before you take it out.")


def _fleet(clinics: Path, controls: Path | None, options: Mapping[str, str], out: Path) -> Fleet:
    defaults, reading = checked_options(options), controls
    try:
        slides = read_control_sheet(_content(controls)) if controls else []
        reading = clinics
        sheet = read_clinic_sheet(_content(clinics), controls=slides, defaults=defaults)
    except SmearboxError as error:
        raise click.ClickException(f"Nothing was written. Correct {reading} first:\n{error}") from error
    if sheet.unread_headings:
        click.echo(f"These columns are not read: {', '.join(sheet.unread_headings)}", err=True)
    return Fleet(sheet, out)


def _provision_fleet(fleet: Fleet, cards: Sequence[Path], wanted: str | None, label: Path) -> None:
    assigned = fleet.assign(cards, wanted)
    fleet.save()
    _write_labels(label, fleet.boxes)
    for card, box in assigned.items():
        fleet.write_card(card, box)
        click.echo(f"{card} is now {box.name}, for {box.clinic}. Eject it, and mark it with that name.")
    waiting = fleet.without_card()
    click.echo(f"Boxes with a card: {len(fleet.boxes) - len(waiting)} of {len(fleet.boxes)}. Their labels: {label}")
    if waiting:
        click.echo(f"The next is {waiting[0].name}. Put a flashed card in, and run this with its drive.")


def _content(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(LARGEST_BYTES + 1)


def _write_labels(path: Path, boxes: Sequence[BoxSettings]) -> None:
    path.touch(mode=0o600)
    path.write_bytes(labels_pdf(boxes))
