"""Kill the daemon at random moments, and compare its records with what it had acknowledged."""

import random
import shutil
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from http.client import HTTPException
from itertools import count, cycle
from pathlib import Path
from typing import Any

from tqdm import trange

from smearbox.records.database import Database
from smearbox.records.pictures import Pictures
from stress_daemon import Rig, running
from stress_phone import Phone, phone_of, require

# What the register holds, such as ("field", its press key, its slide), with how often.
Facts = Counter[tuple[Any, Any, Any]]

_FIELDS_DRAWN, _FIELDS_PER_SLIDE = 40, 6
_FACTS = """
    SELECT 'examination', patient_code, 0 FROM examinations
    UNION ALL SELECT 'field', press_key, slide_id FROM fields
    UNION ALL SELECT 'decision', id, verdict FROM suspects WHERE verdict IS NOT NULL
    UNION ALL SELECT 'result', examination_id, invalid_reason FROM results"""


def stored_facts(data_dir: Path) -> Facts:
    """Read beside the restarted daemon, after checking the database and every picture that it names."""
    with closing(sqlite3.connect(f"{Database(data_dir).path.as_uri()}?mode=ro", uri=True)) as connection:
        require(connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)], "the database is damaged")
        require(not connection.execute("PRAGMA foreign_key_check").fetchall(), "a row has lost its parent")
        for (name,) in connection.execute("SELECT picture FROM fields"):
            path = name and Pictures(data_dir).path(name)
            require(path and path.exists() and path.read_bytes().endswith(b"\xff\xd9"), "a field lacks its picture")
        return Counter(connection.execute(_FACTS))


class Microscopist:
    """Works through the API, and notes each answer. `if_done` is what the unanswered request would make of `known`."""

    phone: Phone

    def __init__(self, rig: Rig, chance: random.Random) -> None:
        self.known: Facts = Counter()
        self.if_done = self.known
        self.acknowledged = Counter[str]()
        self._rig, self._chance, self._names = rig, chance, map(str, count())
        self._unanswered_press: tuple[int, str] | None = None
        self._backup: tuple[bytes, Facts] | None = None

    def take_up_again(self, phone: Phone) -> None:
        """After a restart: check the records, and send again a press that got no answer, as a script would."""
        self.phone = phone
        require(set(phone.json("/healthz").values()) == {"ok"}, "the daemon came back unhealthy")
        stored = stored_facts(self._rig.data_dir)
        require(stored in (self.known, self.if_done), f"lost {self.known - stored}, gained {stored - self.if_done}")
        if stored != self.known and (replaced := self._replaced_registers()):
            require(stored_facts(replaced[-1]) == self.known, "the register that a backup replaced was not kept")
        for folder in self._replaced_registers():
            shutil.rmtree(folder)
        self.known = self.if_done = stored
        if self._unanswered_press:
            phone.post(f"/slides/{self._unanswered_press[0]}/identify")
            self._press(*self._unanswered_press)

    def counting(self) -> None:
        slide = self._slide(full_at=_FIELDS_PER_SLIDE)
        key = next(self._names)
        if self._press(slide["id"], key) and self._chance.random() < 0.2:
            undone = self.known - Counter([("field", key, slide["id"])])
            self._act("undos", undone, lambda: self.phone.post(f"/slides/{slide['id']}/undo"))

    def review(self) -> None:
        slide = self._slide()
        while not (suspects := self.phone.json(f"/api/slides/{slide['id']}/suspects")["best"]):
            self._press(slide["id"], next(self._names))
        was = self._chance.choice(suspects)["verdict"]
        ids = [suspect["id"] for suspect in suspects if suspect["verdict"] == was][: self._chance.randint(1, 4)]
        verdict = self._chance.choice(sorted({"confirmed", "rejected", "unsure"} - {was}))
        before, after = (Counter(("decision", each, value) for each in ids) for value in (was, verdict))
        decided = self.known - before + after
        self._act("decisions", decided, lambda: self.phone.post("/decisions", suspects=ids, verdict=verdict, was=was))

    def signing(self) -> None:
        slide = self._slide()
        for replaces in (0, 1):
            self._sign(slide["serial"], replaces)

    def backup(self) -> None:
        self._backup = self._act("backups", self.known, self.phone.back_up), self.known

    def restore(self) -> None:
        if self._backup is None:
            self.backup()
        assert self._backup
        content, facts = self._backup
        # Something that the backup lacks, so that the old register and the new one differ.
        self._start()
        self._act("restores", facts, lambda: require(self.phone.restore(content) == 302, "a sound backup was refused"))
        for folder in self._replaced_registers():
            shutil.rmtree(folder)

    def _act(self, what: str, if_done: Facts, request: Callable[[], Any]) -> Any:
        self.if_done = if_done
        answer = request()
        self.known = if_done
        self.acknowledged[what] += 1
        return answer

    def _slide(self, full_at: float = float("inf")) -> Any:
        slide = self.phone.json("/api/bench")["slide"]
        if slide is None or slide["fields"] >= full_at:
            return self._start()
        if not slide["identified"]:
            self.phone.post(f"/slides/{slide['id']}/identify")
        return slide

    def _start(self) -> Any:
        code = next(self._names)
        started = self.known + Counter([("examination", code, 0)])
        case = self._act("slides", started, lambda: self.phone.post("/examinations", patient_code=code, film="thick"))
        self.phone.post(f"/slides/{case['slides'][0]['id']}/identify")
        return case["slides"][0]

    def _press(self, slide_id: int, key: str) -> bool:
        # A union, since a press that is sent again must still count once.
        field: Facts = Counter([("field", key, slide_id)])
        self._unanswered_press, self.if_done = (slide_id, key), self.known | field
        used: bool = self.phone.post(f"/slides/{slide_id}/press", key=key)["last"]["used"]
        self.known = self.if_done = self.if_done if used else self.known
        self._unanswered_press = None
        self.acknowledged["fields"] += used
        return used

    def _sign(self, serial: int, replaces: int) -> None:
        reason = next(self._names)
        result = {"outcome": "invalid", "reason": reason, "replaces": replaces, "amendment": "Again" * replaces}
        result["despite"] = ["parasites-confirmed"]
        signed = self.known + Counter([("result", serial, reason)])
        self._act("results", signed, lambda: self.phone.post(f"/examinations/{serial}/results", **result))

    def _replaced_registers(self) -> list[Path]:
        return sorted((self._rig.data_dir / "replaced").glob("*"))


def kills(folder: Path, times: int, seed: int = 0) -> str:
    chance, rig = random.Random(seed), Rig(folder)
    rig.draw_film(_FIELDS_DRAWN, parasites_per_ul=40_000)
    reader = Microscopist(rig, chance)
    tasks = cycle([reader.counting, reader.review, reader.signing, reader.backup, reader.restore])
    for turn in trange(times + 1, desc="Killing", leave=False, disable=None):
        rig = replace(rig, first_field=chance.randrange(_FIELDS_DRAWN))
        with running(rig, forked=True) as daemon, phone_of(daemon) as phone:
            reader.take_up_again(phone)
            if turn == times:
                break
            # The task is done once in peace, so that the kill can fall anywhere in its length on any computer.
            task, started_s = next(tasks), time.monotonic()
            task()
            timer = threading.Timer(chance.uniform(0, time.monotonic() - started_s), daemon.kill)
            timer.start()
            with suppress(ConnectionError, HTTPException):
                while True:
                    task()
            timer.join()
    done = ", ".join(f"{number:,} {what}" for what, number in sorted(reader.acknowledged.items()))
    return f"Nothing lost or doubled, of {done}. Every field had its picture, and every integrity check passed"
