"""Break one part of a running box at a time. Each fault must show its cause, count nothing false, and go again."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from smearbox.exam.terms import Film
from smearbox.records.database import Database
from smearbox.vision.bundle import shipped_path
from stress_daemon import Rig, running
from stress_phone import BrokenError, Phone, phone_of, require, soon

_IN_PRIVATE = ("unshare", "--user", "--map-root-user", "--mount")
_YEAR_S = 365 * 86400


def _rig(folder: Path) -> Rig:
    rig = Rig(folder)
    rig.draw_film(16)
    return rig


@contextmanager
def _box(rig: Rig) -> Iterator[Phone]:
    with running(rig, forked=True) as daemon, phone_of(daemon) as phone:
        yield phone


def _begin_a_slide(phone: Phone) -> Any:
    return phone.count(phone.start())["slide"]


def _shows(phone: Phone, cause: str) -> None:
    soon(lambda: cause.encode() in phone.ask("GET", "/")[1], f"the page never said “{cause}”")


def _counts_nothing(phone: Phone, slide: Any) -> None:
    phone.refused(f"/slides/{slide['id']}/press")


def _recovers(phone: Phone, slide: Any) -> None:
    """Check that the daemon recovers by itself, with the slide as it was, and then counts on."""
    soon(lambda: set(phone.json("/healthz").values()) == {"ok"}, "the fault stayed")
    soon(lambda: (bench := phone.json("/api/bench"))["slide"] and not bench["display"]["faults"], "the page kept it")
    after = phone.post(f"/slides/{slide['id']}/identify")["slide"]
    require((after["fields"], after["counts"]) == (slide["fields"], slide["counts"]), "the slide's counts changed")
    phone.count(slide)


def camera(folder: Path, fault: str) -> str:
    rig = _rig(folder)
    with _box(rig) as phone:
        slide = _begin_a_slide(phone)
        rig.camera_switch.write_text(fault)
        _shows(phone, "picture has frozen")
        _counts_nothing(phone, slide)
        rig.camera_switch.unlink()
        _recovers(phone, slide)
    return "The page said so, a press was refused, and counting went on when the camera came back"


def clock(folder: Path) -> str:
    rig = _rig(folder)
    with _box(rig) as phone:
        for years in (5, -30):
            slide = _begin_a_slide(phone)
            results, by_eye = (
                f"/examinations/{slide['serial']}/results",
                {"outcome": "negative", "method": "eye", "despite": ["suspects-undecided"]},
            )
            rig.clock_switch.write_text(str(years * _YEAR_S))
            _shows(phone, "does not know the time")
            phone.count(slide)
            require(phone.refused(results, **by_eye) == "clock", "signing was refused for another reason")
            now = datetime.now().astimezone()
            phone.post("/clock", time=now.isoformat(), confirmed=True)
            signed_at = datetime.fromisoformat(phone.post(results, **by_eye)["results"][0]["signed_at"])
            require(abs(signed_at - now.replace(tzinfo=None)).days == 0, f"a result was dated {signed_at}")
    return "Five years on and thirty back: counting went on, and signing waited until a phone set the time"


def bundle(folder: Path) -> str:
    rig, sound = _rig(folder), shipped_path(Film.THICK).read_bytes()
    with _box(rig) as phone:
        slide = _begin_a_slide(phone)
    installed = rig.data_dir / "models" / "thick-0001.zip"
    installed.write_bytes(_spoilt(sound, len(sound) // 2))
    with _box(rig) as phone:
        _shows(phone, "the model is damaged")
        refusal = phone.refused("/examinations", patient_code="NEXT", film="thick")
        require(refusal == "model", f"a new slide was refused as {refusal}")
        # The slide that was begun has its own copy of the model that began it.
        phone.post(f"/slides/{slide['id']}/identify")
        slide = phone.count(slide)["slide"]
        installed.write_bytes(sound)
        _recovers(phone, slide)
        _begin_a_slide(phone)
    return "The page named the file, a begun slide kept its own model, and no new one began until it was sound"


def database(folder: Path) -> str:
    rig = _rig(folder)
    with _box(rig) as phone:
        slide = _begin_a_slide(phone)
    with closing(Database(rig.data_dir)) as records:
        records.check()
    sound = records.path.read_bytes()
    for damaged in (_spoilt(sound, 0), _spoilt(sound, len(sound) // 8192 * 4096), b""):
        records.path.write_bytes(damaged)
        with _box(rig) as phone:
            _shows(phone, "database is damaged")
            _counts_nothing(phone, slide)
            phone.refused("/examinations", patient_code="NEXT")
            require(records.path.read_bytes() == damaged, "the damaged database was changed")
    with _box(rig) as phone:
        _shows(phone, "database is damaged")
        records.path.write_bytes(sound)
        _recovers(phone, slide)
    return "A spoilt header, a spoilt page and an emptied file: the page said so, and the file stayed as it was"


def _spoilt(content: bytes, at: int) -> bytes:
    return content[:at] + b"\xa5" * 4096 + content[at + 4096 :]


def _full_card(rig: Rig) -> str:
    filler = rig.data_dir / "filler"
    with _box(rig) as phone:
        slide = _begin_a_slide(phone)
        with suppress(OSError), filler.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(2**16))
        _counts_nothing(phone, slide)
        _shows(phone, "The card is full")
    with _box(rig) as phone:
        _shows(phone, "The card is full")
        phone.get("/register")
        filler.unlink()
        _recovers(phone, slide)
    return "Filled to the last byte, and restarted so: the page said so, and counting went on once there was room"


def _read_only_card(rig: Rig) -> str:
    with _box(rig) as phone:
        slide = _begin_a_slide(phone)
    _mount("-o", "remount,ro", str(rig.data_dir))
    with _box(rig) as phone:
        _shows(phone, "The card is read-only")
        _counts_nothing(phone, slide)
        phone.back_up()
        _mount("-o", "remount,rw", str(rig.data_dir))
        _recovers(phone, slide)
    return "Started on it: the page said so, a backup could be taken, and counting went on once it took writes"


_CARDS: dict[str, Callable[[Rig], str]] = {"full": _full_card, "read-only": _read_only_card}


def _mount(*arguments: str) -> None:
    subprocess.run(["mount", *arguments], check=True)


def can_mount() -> bool:
    """Whether this computer lets an ordinary user have a file system that nobody else sees."""
    try:
        return subprocess.run([*_IN_PRIVATE, "true"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def card(folder: Path, fault: str) -> str:
    """Try a card's fault on a real, small file system in RAM."""
    done = subprocess.run([*_IN_PRIVATE, sys.executable, __file__, folder, fault], capture_output=True, text=True)
    require(done.returncode == 0, done.stderr.strip().rpartition("\n")[2])
    return done.stdout.strip()


FAULTS: dict[str, Callable[[Path], str]] = {
    "A damaged database": database,
    "A damaged bundle": bundle,
    "A camera that repeats one frame": partial(camera, fault="repeat"),
    "A camera that hangs": partial(camera, fault="hang"),
    "A clock that jumps": clock,
}
CARD_FAULTS: dict[str, Callable[[Path], str]] = {f"A {fault} disk": partial(card, fault=fault) for fault in _CARDS}

if __name__ == "__main__":
    private = _rig(Path(sys.argv[1]))
    _mount("-t", "tmpfs", "-o", "size=16m", "card", str(private.data_dir))
    try:
        print(_CARDS[sys.argv[2]](private))
    except BrokenError as error:
        sys.exit(str(error))
