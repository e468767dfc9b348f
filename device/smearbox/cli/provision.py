"""smearbox provision"""

from pathlib import Path

import click

from smearbox.appliance.label import label_pdf, page_url
from smearbox.appliance.provisioning import planned_settings, write_settings


@click.command()
@click.argument("card", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--name", help="The name of the box's Wi-Fi.")
@click.option("--password", help="Its password. By default the card keeps its own, or gets a random one.")
@click.option("--country", help="Where the box is used, as two letters, such as UG.")
@click.option("--time-zone", help="Such as Africa/Kampala. By default the box follows the phone.")
@click.option("--language", help="en, fr or pt.")
@click.option("--clinic-wifi-name", help="Join the clinic's own Wi-Fi whenever it is there.")
@click.option("--clinic-wifi-password")
@click.option("--clinic-wifi-address", help="A free address on the clinic's Wi-Fi, such as 192.168.1.50.")
@click.option("--label", type=click.Path(dir_okay=False, path_type=Path), default="smearbox-label.pdf")
def provision(card: Path, label: Path, **options: str | None) -> None:
    """Prepare a flashed card, and make its label.

    CARD is the drive named SMEARBOX. Whatever is not given stays as it is on the card.
    """
    settings = planned_settings(card, {key: value for key, value in options.items() if value is not None})
    try:
        label.touch(mode=0o600)
        label.write_bytes(label_pdf(settings))
        write_settings(card, settings)
    except OSError as error:
        raise click.ClickException(f"{error.filename or card} cannot be written: {error.strerror}.") from error
    click.echo(f"Wi-Fi     {settings.name}\nPassword  {settings.password}\nPage      {page_url()}")
    click.echo(f"Print {label}, and eject the card before you take it out.")
