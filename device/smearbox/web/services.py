"""What the views work with. The app factory is given it, and a view finds it through `services()`."""

from dataclasses import dataclass
from pathlib import Path

from flask import current_app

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
    clock: Clock
    demo: bool = False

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
