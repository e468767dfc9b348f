"""A phone as the daemon sees it, and the means to say what did not hold."""

import json
import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from typing import Any

from smearbox.records.accounts import appoint, hash_pin
from smearbox.records.database import Database
from stress_daemon import Rig, Running

PATIENCE_S = 90.0
READER = {"name": "Stress", "pin": "2580"}


class BrokenError(Exception):
    """A promise did not hold."""


def require(held: object, otherwise: str) -> None:
    if not held:
        raise BrokenError(otherwise)


def soon(condition: Callable[[], object], otherwise: str) -> None:
    deadline_s = time.monotonic() + PATIENCE_S
    while not condition():
        require(time.monotonic() < deadline_s, otherwise)
        time.sleep(0.1)


def appoint_reader(rig: Rig) -> None:
    with closing(Database(rig.data_dir)) as database, database.write() as connection:
        appoint(connection, READER["name"], hash_pin(READER["pin"]))


class Phone:
    def __init__(self, connection: HTTPConnection) -> None:
        self.connection = connection
        self.headers: dict[str, str] = {}

    def ask(
        self, method: str, path: str, body: bytes | None = None, headers: dict[str, str] | None = None
    ) -> tuple[int, bytes]:
        self.connection.request(method, path, body, self.headers | (headers or {}))
        answer = self.connection.getresponse()
        return answer.status, answer.read()

    def get(self, path: str) -> bytes:
        status, content = self.ask("GET", path)
        require(status < 300, f"GET {path} answered {status}")
        return content

    def json(self, path: str) -> Any:
        return json.loads(self.get(path))

    def post(self, path: str, **body: object) -> Any:
        status, content = self.ask("POST", f"/api{path}", json.dumps(body).encode())
        require(status < 300, f"POST {path} answered {status}: {content[:200]!r}")
        return json.loads(content)

    def refused(self, path: str, **body: object) -> str:
        """The code of a refusal that must come."""
        status, content = self.ask("POST", f"/api{path}", json.dumps(body).encode())
        require(status in (409, 503), f"POST {path} answered {status}, and should have been refused")
        return str(json.loads(content)["code"])

    def sign_in(self) -> None:
        self.headers = {"Content-Type": "application/json"}
        self.headers = {"Authorization": f"Bearer {self.post('/sign-in', **READER)['token']}"}

    def start(self, film: str = "thick") -> Any:
        slide = self.post("/examinations", patient_code=secrets.token_hex(6), film=film)["slides"][0]
        self.post(f"/slides/{slide['id']}/identify")
        return slide

    def count(self, slide: Any) -> Any:
        """Press until a field is used, and return the bench."""
        for _ in range(20):
            if (bench := self.post(f"/slides/{slide['id']}/press"))["last"]["used"]:
                return bench
        raise BrokenError(f"twenty fields in a row were set aside: {bench['last']['text']}")

    def back_up(self) -> bytes:
        status, content = self.ask("POST", "/administration/backup/download")
        require(status == 200, f"the backup answered {status}")
        return content

    def restore(self, backup: bytes) -> int:
        """Restore a backup as the page does. Returns the last status, which is 302 for a restored backup."""
        status, _ = self.ask("PUT", f"/administration/backup/pieces?offset=0&size={len(backup)}", backup)
        if status != 200 or (status := self.ask("POST", "/administration/backup/restore")[0]) != 302:
            return status
        (key,) = re.findall(rb'name="key" value="(\w+)"', self.ask("GET", "/administration/backup/confirm")[1])
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        return self.ask("POST", "/administration/backup/confirm", b"key=" + key, form)[0]


@contextmanager
def phone_of(daemon: Running) -> Iterator[Phone]:
    with closing(HTTPConnection("127.0.0.1", daemon.port, timeout=PATIENCE_S)) as connection:
        yield Phone(connection)
