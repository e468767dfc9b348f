"""Pull the motors' cable in a scan, and kill the daemon in the next. The board is the tests' Grbl, on a pty."""

import runpy
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import combinations
from pathlib import Path
from typing import Any

from smearbox.records.database import Database
from smearbox.records.scan_places import scan_places_of
from stress_daemon import Rig, running
from stress_phone import Phone, phone_of, require, soon

_FIELDS_AT_A_TIME = 8
_WATCHED_S = 3.0
# Neighbouring fields are 75 um apart or more.
_SAME_FIELD_UM = 60.0


@contextmanager
def _plugged_in(port: Path) -> Iterator[Any]:
    with runpy.run_path(str(Path(__file__).parents[1] / "tests/motor_boards.py"))["FakeGrbl"]() as board:
        port.symlink_to(board.path)
        try:
            yield board
        finally:
            port.unlink()


def _scan_on(phone: Phone, slide: Any) -> int:
    """Start a scan, and return the slide's fields while it is still running."""
    fields = phone.post(f"/slides/{slide['id']}/autoscan", on=True)["slide"]["fields"] + _FIELDS_AT_A_TIME
    soon(lambda: phone.json("/api/bench")["slide"]["fields"] >= fields, "the scan counted nothing")
    bench = phone.json("/api/bench")
    require(bench["slide"]["scanning"], "the scan ended too soon")
    return int(bench["slide"]["fields"])


def _rests(phone: Phone, board: Any, fields: int) -> None:
    heard = len(board.heard)
    time.sleep(_WATCHED_S)
    require(not any(line.startswith("$J") for line in board.heard[heard:]), "a motor moved unasked")
    require(not board.energised, "the motors were left holding")
    require(phone.json("/api/bench")["slide"]["fields"] >= fields, "counted fields were lost")


def pulled_cable(folder: Path) -> str:
    port = folder / "port"
    rig = Rig(folder, motors=f"grbl:{port}")
    rig.data_dir.mkdir()
    with running(rig, forked=True) as daemon, phone_of(daemon) as phone:
        with _plugged_in(port):
            fields = _scan_on(phone, slide := phone.start())
        soon(lambda: b"motor board cannot be reached" in phone.get("/"), "the page never told of the cable")
        require(phone.json("/api/bench")["slide"]["scanning"] is False, "the scan went on with no board")
        with _plugged_in(port) as board:
            _rests(phone, board, fields)
            fields = _scan_on(phone, slide)
            daemon.kill()
            require(board.energised, "the kill found the motors released, which proves nothing")
            with running(rig, forked=True) as again, phone_of(again) as phone:
                phone.post(f"/slides/{slide['id']}/identify")
                _rests(phone, board, fields)
                _scan_on(phone, slide)
    with closing(Database(rig.data_dir)) as database, database.read() as connection:
        places = [place for place in scan_places_of(connection, slide["id"]) if not place.rise_um]
    apart_um = min(abs(one.middle - other.middle) for one, other in combinations(places, 2))
    require({place.mounting for place in places} == {0} and apart_um > _SAME_FIELD_UM, "film was counted twice")
    return "The page named the cable. Nothing moved until asked, no field was lost, and the scan went on with new film"
