"""What the views work with. The app factory is given it, and a view finds it through `services()`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from flask import current_app

from smearbox.appliance.host import Box, Host
from smearbox.hardware.button import Button
from smearbox.hardware.clock import Clock
from smearbox.records.database import Database
from smearbox.records.pictures import Pictures
from smearbox.records.slides import find_slide
from smearbox.station.case import AssessedSlide, Case
from smearbox.station.refusals import found
from smearbox.station.station import Station


@dataclass(frozen=True)
class Services:
    data_dir: Path
    database: Database
    pictures: Pictures
    station: Station
    host: Host
    buttons: Sequence[Button]
    demo: bool = False

    @property
    def clock(self) -> Clock:
        return self.host.clock

    @property
    def box(self) -> Box | None:
        """The host, unless that is a laptop."""
        return self.host if isinstance(self.host, Box) else None

    def case(self, serial: int) -> Case:
        with self.database.read() as connection:
            return Case.load(connection, serial, self.station.thresholds)

    def slide(self, slide_id: int) -> tuple[Case, AssessedSlide]:
        with self.database.read() as connection:
            case = Case.load(connection, found(find_slide(connection, slide_id)).serial, self.station.thresholds)
        return case, next(assessed for assessed in case.slides if assessed.slide.id == slide_id)


def services() -> Services:
    found: Services = current_app.extensions["smearbox"]
    return found
