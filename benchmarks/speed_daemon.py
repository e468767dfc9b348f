"""The daemon's own speed and memory, over loopback. Run it on an idle computer."""

import random
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from promises import Promise, report
from smearbox.cli.bench_timing import Trial, interleave, timed
from smearbox.exam.density import plain_density
from smearbox.exam.film_quality import FilmQuality
from smearbox.exam.film_signs import FilmFault
from smearbox.exam.result import HandCount, Method, Outcome, Result, Species
from smearbox.exam.terms import Film
from smearbox.records.database import Database
from smearbox.records.examinations import Patient, Sex, add_examination
from smearbox.records.results import SignedResult, add_result
from stress_daemon import Rig, Running, running
from stress_phone import PATIENCE_S, Phone, appoint_reader, phone_of, require

SENSORS = (((640, 480), 0.16), ((2028, 1520), 0.062))
TWELVE_MEGAPIXELS = (4056, 3040), 0.031
PHONES, MOST_MB, SLIDES_A_DAY = 3, 330, 40
# As static/live.js and static/bench.js have them.
_LIVE_INTERVAL_S, _MAP_INTERVAL_S = 0.15, 0.7
_LAST_DAY = datetime(2026, 3, 31, 16)
_REGISTER_PAGES = (
    *("/register", "/register?page=5", "/register/month?month=2026-03", "/examinations/500", "/start"),
    *(f"/register?code={code}" for code in ("OPD-000500", "00500", "OPD", "O", "nobody")),
    *("/register?since=2026-03-20&until=2026-03-25", "/register?code=OPD&since=2026-03-20&until=2026-03-25"),
    "/quality/agreement",
)


class _Watchers:
    """Open phones. Each asks for the state, the live view and the map as the page does."""

    def __init__(self) -> None:
        self.fields_shown = [0] * PHONES
        self.changed = threading.Condition()
        self.stopping = threading.Event()

    def follow(self, number: int, phone: Phone) -> None:
        revision = 0
        while not self.stopping.is_set():
            bench = phone.json(f"/api/bench?after={revision}")
            with self.changed:
                revision, self.fields_shown[number] = bench["revision"], bench["slide"]["fields"]
                self.changed.notify_all()

    def fetch(self, path: str, interval_s: float, phone: Phone) -> None:
        due_s = 0.0
        while not self.stopping.wait(max(0.0, due_s - time.monotonic())):
            due_s = time.monotonic() + interval_s
            phone.get(path)

    def wait_until_all_show(self, fields: int) -> None:
        with self.changed:
            shown = self.changed.wait_for(lambda: min(self.fields_shown) >= fields, PATIENCE_S)
        require(shown, "a phone never showed the count")


@contextmanager
def _watching(daemon: Running, reader: Phone, slide_id: int) -> Iterator[_Watchers]:
    watchers = _Watchers()
    loops: list[Callable[[Phone], None]] = [
        *(partial(watchers.follow, number) for number in range(PHONES)),
        *[partial(watchers.fetch, "/api/live.jpg", _LIVE_INTERVAL_S)] * PHONES,
        *[partial(watchers.fetch, f"/api/slides/{slide_id}/map.png", _MAP_INTERVAL_S)] * PHONES,
    ]
    with ExitStack() as open_phones:
        for loop in loops:
            phone = open_phones.enter_context(phone_of(daemon))
            phone.headers = reader.headers
            thread = threading.Thread(target=loop, args=(phone,))
            thread.start()
            open_phones.callback(thread.join)
        open_phones.callback(watchers.stopping.set)
        yield watchers


def press_row(folder: Path, film: Film, size: tuple[int, int], um_per_px: float, presses: int) -> Promise:
    """The same fields twice: with no phone open, for their own processing, and then with three."""
    rig, chance = Rig(folder, size, um_per_px), random.Random(0)
    rig.draw_film(presses, film)
    with running(rig) as daemon, phone_of(daemon) as phone:
        slide = phone.start(film)
        own_ms = statistics.median(phone.count(slide)["last"]["ms"] for _ in range(presses - 2))
        slide, shown_ms = phone.start(film), []
        with _watching(daemon, phone, slide["id"]) as watchers:
            for _ in range(presses):
                # So that a press falls anywhere in the live view's work.
                time.sleep(chance.uniform(0.1, 0.1 + _LIVE_INTERVAL_S))
                started_s = time.perf_counter()
                if (bench := phone.post(f"/slides/{slide['id']}/press"))["last"]["used"]:
                    watchers.wait_until_all_show(bench["slide"]["fields"])
                    shown_ms.append((time.perf_counter() - started_s) * 1000)
    median_ms, most_ms = statistics.median(shown_ms), max(3 * own_ms, own_ms + 100)
    return Promise(
        f"Press to count on {PHONES} phones with live view: {film}, {size[0]} x {size[1]}",
        f"{median_ms:.0f} ms (slowest {max(shown_ms):.0f}); the field alone {own_ms:.0f} ms",
        f"at most {most_ms:.0f} ms",
        median_ms <= most_ms,
    )


def memory_row(folder: Path, presses: int) -> Promise:
    """Peak memory as both films are pressed and swept with three phones, reviewed, signed, printed and backed up."""
    peaks_mb = []
    for film in Film:
        rig = Rig(folder / film, *TWELVE_MEGAPIXELS, demo=False)
        rig.draw_film(presses, film)
        appoint_reader(rig)
        with running(rig) as daemon, phone_of(daemon) as phone:
            phone.sign_in()
            slide = phone.start(film)
            path = f"/slides/{slide['id']}"
            with _watching(daemon, phone, slide["id"]):
                for _ in range(presses):
                    phone.post(f"{path}/press")
                phone.post(f"{path}/sweep", on=True)
                time.sleep(1)
                phone.post(f"{path}/sweep", on=False)
                for suspect in phone.json(f"/api{path}/suspects")["best"]:
                    phone.get(suspect["crop"])
                    phone.post("/decisions", suspects=[suspect["id"]], verdict="confirmed")
                result = {"outcome": "positive", "method": "eye", "species": ["falciparum"], "count_pending": True}
                require(phone.post("/examinations/1/results", **result)["slides"][0]["fields"], "no field was used")
                for page in ("/", "/reports/1.pdf", "/register/month"):
                    phone.get(page)
                phone.back_up()
                phone.sign_in()
            peaks_mb.append(daemon.status("VmHWM") * 1024 / 1e6)
    figures = ", ".join(f"{film} {peak:.0f} MB" for film, peak in zip(Film, peaks_mb, strict=True))
    return Promise("Peak memory with a 12-megapixel camera", figures, f"at most {MOST_MB} MB", max(peaks_mb) <= MOST_MB)


def register_row(folder: Path, small: int, large: int, rounds: int) -> Promise:
    with ExitStack() as daemons:
        trials: dict[tuple[str, int], Trial] = {}
        for size in (small, large):
            rig = Rig(folder / str(size))
            rig.draw_film(1)
            _fill_register(rig.data_dir, size)
            phone = daemons.enter_context(phone_of(daemons.enter_context(running(rig))))
            trials |= {(page, size): timed(partial(phone.get, page)) for page in _REGISTER_PAGES}
        times = interleave(trials, rounds)
    ratios = {page: times[page, large].median() / times[page, small].median() for page in _REGISTER_PAGES}
    worst = max(ratios, key=lambda page: ratios[page])
    return Promise(
        f"The worst of {len(ratios)} register pages and searches, {large:,} / {small:,} examinations",
        f"{times[worst, large].median():.1f} / {times[worst, small].median():.1f} ms = {ratios[worst]:.2f} (`{worst}`)",
        "at most 2",
        ratios[worst] <= 2,
    )


def _fill_register(data_dir: Path, examinations: int) -> None:
    negative = Result(Outcome.NEGATIVE, Method.EYE, Film.THICK)
    positive = Result(Outcome.POSITIVE, Method.EYE, Film.THICK, (Species.FALCIPARUM,), hand_count=HandCount(120, 200))
    density, chance = plain_density(Film.THICK, 120, 200, 8000), random.Random(0)
    with closing(Database(data_dir)) as database, database.write() as connection:
        for number in range(examinations):
            at = _LAST_DAY - timedelta(days=(examinations - number) / SLIDES_A_DAY)
            patient = Patient(f"OPD-{number:06}", number % 60, list(Sex)[number % 2])
            serial = add_examination(connection, patient, reader="Ama", at=at)
            signed = SignedResult(negative, "Ama", at) if number % 3 else SignedResult(positive, "Ama", at, density)
            faults = tuple(fault for fault in FilmFault if chance.random() < 0.1)
            quality = FilmQuality(round(chance.lognormvariate(0, 0.25), 2), faults)
            add_result(connection, serial, replace(signed, film_quality=quality))


def daemon_promises() -> list[Promise]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        rows = [
            press_row(folder / f"{film}-{size[0]}", film, size, um_per_px, presses=24)
            for size, um_per_px in SENSORS
            for film in Film
        ]
        rows += [memory_row(folder, presses=12), register_row(folder, 1_000, 100_000, rounds=15)]
    return rows


if __name__ == "__main__":
    report(daemon_promises())
