"""`smearbox import`: make a study's slides examinations, to be reviewed on the page."""

import shlex
import sys
from contextlib import ExitStack, closing, nullcontext
from datetime import datetime
from pathlib import Path

import click
from tqdm import tqdm

from smearbox.cli.scan import show, study_folders, tell
from smearbox.cli.scan.options import film_option, paths_argument, scale_option
from smearbox.cli.scan.slide import NoScaleError, find_scales, set_up_opencv
from smearbox.cli.scan.study import SlideLog, all_cores
from smearbox.exam.terms import Film
from smearbox.hardware.clock import SystemClock
from smearbox.reading.files.finding import UnreadableError, about_unread, list_sources, unread_folders
from smearbox.reading.files.frames import Footage
from smearbox.reading.scales import Scales
from smearbox.records.bundles import InstalledBundles
from smearbox.records.database import Database
from smearbox.records.examinations import Purpose
from smearbox.records.pictures import Pictures
from smearbox.settings import DEFAULT_DATA_DIR, load_settings
from smearbox.station.models.detectors import Models
from smearbox.station.photos.importing import Importer, ImportOptions, SlideImportError
from smearbox.station.storage import StorageWatch
from smearbox.station.transactions import Transactions

_ROW = "{:>6}  {:>6}  {:>9}  {:>8}  {:>7}  {}"


@click.command("import", short_help="Make a study's slides examinations, to be reviewed on the page.")
@paths_argument
@film_option
@scale_option
@click.option(
    "--purpose",
    type=click.Choice([purpose.value for purpose in Purpose], case_sensitive=False),
    default=Purpose.DIAGNOSIS.value,
    show_default=True,
)
@click.option(
    "--date",
    type=click.DateTime(["%Y-%m-%d", "%Y-%m-%dT%H:%M"]),
    metavar="YYYY-MM-DD[THH:MM]",
    help="When the slides were examined, if not now.",
)
@click.option(
    "--data-dir", type=click.Path(file_okay=False, path_type=Path), default=DEFAULT_DATA_DIR, help="As for serve."
)
@click.option("--demo", is_flag=True, help="Import into the register of serve --demo.")
def import_(
    paths: tuple[Path, ...], film: Film, scales: Scales, purpose: str, date: datetime | None, data_dir: Path, demo: bool
) -> None:
    """Make each folder inside PATH an examination, whose patient code is the folder's name.

    It can be run again: what has been imported is not counted twice. Exits with 1 if some input could not be read.
    """
    if date and date > SystemClock().now().replace(tzinfo=None):
        raise click.BadParameter("That time has not come yet.", param_hint="--date")
    options = ImportOptions(film, scales, Purpose(purpose), date)
    set_up_opencv(all_cores())
    serve = f"smearbox serve --camera none --data-dir {shlex.quote(str(data_dir))}{' --demo' * demo}"
    folders = study_folders(paths, film, scales, but=data_dir.expanduser())
    data_dir = data_dir.expanduser() / "demo" if demo else data_dir.expanduser()
    settings = load_settings(data_dir)
    models = Models(InstalledBundles(data_dir), threads=settings.threads or min(all_cores(), 4))
    models.reload()
    if film in models.faults:
        raise click.ClickException(models.faults[film])
    with ExitStack() as opened:
        database, pictures = opened.enter_context(closing(Database(data_dir))), Pictures(data_dir)
        storage = opened.enter_context(closing(StorageWatch(database, pictures)))
        storage.start()
        transactions = Transactions(database, storage, SystemClock(), turn=nullcontext, follow=lambda: None)
        importer = Importer(transactions, database, pictures, storage, models, settings.thresholds)
        show([_ROW.format("No.", "Fields", "Set aside", "Suspects", "Cells", "Slide")])
        slides = tqdm(folders.items(), "Importing", leave=False, unit="slide", disable=None)
        all_read = [_import(importer, name, folder, options) for name, folder in slides]
    tell(f"To review and sign them: {serve}")
    sys.exit(0 if all(all_read) else 1)


def _import(importer: Importer, name: str, folder: Path, options: ImportOptions) -> bool:
    """Whether all of the slide could be read."""
    log = SlideLog()
    try:
        sources = list_sources(folder)
        footage = Footage(sources)
        log.messages += map(about_unread, unread_folders(folder))
        imported = importer.add(
            name, sources, footage, options, lambda: find_scales(footage, options.film, options.scales, log)
        )
    except (UnreadableError, NoScaleError, SlideImportError) as error:
        tell(f"{name}: {error}")
        show([_ROW.format(*"-----", f"{name} (not imported)")])
        return False
    show((f"{name}: {message}" for message in (*log.messages, *imported.problems)), err=True)
    tally, reasons = imported.assessed.tally, [photo.reason for photo in imported.photos if photo.reason]
    counts = (f"{count:,}" for count in (len(tally.fields), len(reasons), len(tally.suspects), tally.cells))
    show([_ROW.format(imported.assessed.slide.serial, *counts, name + " (imported before)" * imported.before)])
    return imported.whole
