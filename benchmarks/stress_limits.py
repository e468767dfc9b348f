"""Files past the stated limits, each offered to a process that may not take more than 1 GB."""

import gzip
import io
import json
import resource
import struct
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from smearbox.reading.files.finding import TooLargeError
from smearbox.reading.files.pictures import read_picture
from smearbox.records.backups.archive import LARGEST_FILE_BYTES
from smearbox.records.backups.writing import FORMAT, MANIFEST
from stress_daemon import Rig, running
from stress_phone import BrokenError, Phone, phone_of, require

_CAP = (2**30, 2**30)
_WITHIN_S = 1.0
_BOUNDARY = "smearbox"


def limits(folder: Path) -> str:
    taken_s = refusals_s(folder)
    figures = "Refused: " + ", ".join(f"{name} in {seconds * 1000:.0f} ms" for name, seconds in taken_s.items())
    require(max(taken_s.values()) < _WITHIN_S, figures)
    return figures


def refusals_s(folder: Path) -> dict[str, float]:
    """Require that each file is refused under the memory cap, and return how long each refusal took."""
    rig = Rig(folder)
    rig.draw_film(4)
    taken_s = {"a 900-megapixel picture": _picture(folder / "large.png")}
    with running(rig, forked=True) as daemon:
        resource.prlimit(daemon.pid, resource.RLIMIT_DATA, _CAP)
        offers: dict[str, Callable[[Phone], bool]] = {
            "a 1 GB upload": _announce_upload,
            "a bundle that unpacks to 256 MB": partial(_offer_bundle, _large_bundle()),
            "a backup that unpacks to 4 GB": partial(_offer_backup, _large_backup()),
        }
        for name, offer in offers.items():
            with phone_of(daemon) as phone:
                for page in ("models", "backup"):
                    phone.get(f"/administration/{page}")
                started_s = time.monotonic()
                require(offer(phone), f"{name} was not refused")
                taken_s[name] = time.monotonic() - started_s
    return taken_s


def _picture(path: Path) -> float:
    def chunk(kind: bytes, content: bytes) -> bytes:
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = struct.pack(">IIBBBBB", 30_000, 30_000, 8, 2, 0, 0, 0)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(bytes(2**20))))
    with ProcessPoolExecutor(1, get_context("forkserver")) as process:
        return process.submit(_refuse_picture, path).result()


def _refuse_picture(path: Path) -> float:
    resource.setrlimit(resource.RLIMIT_DATA, _CAP)
    started_s = time.monotonic()
    try:
        read_picture(path)
    except TooLargeError as error:
        require("limit" in str(error), str(error))
        return time.monotonic() - started_s
    raise BrokenError("the picture was read")


def _announce_upload(phone: Phone) -> bool:
    phone.headers = {"Content-Length": str(2**30)}
    return phone.ask("POST", "/administration/models/try")[0] == 413


def _large_bundle() -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name in ("model.json", "model.tflite"):
            with archive.open(name, "w") as member:
                member.writelines([bytes(2**20)] * 128)
    return file.getvalue()


def _offer_bundle(bundle: bytes, phone: Phone) -> bool:
    phone.headers = {"Content-Type": f"multipart/form-data; boundary={_BOUNDARY}"}
    part = f'--{_BOUNDARY}\r\nContent-Disposition: form-data; name="bundle"; filename="model.zip"\r\n\r\n'
    status, page = phone.ask(
        "POST", "/administration/models/try", part.encode() + bundle + f"\r\n--{_BOUNDARY}--".encode()
    )
    return status == 422 and b"unpacks to more than" in page


def _large_backup() -> bytes:
    def member(name: str, content: bytes) -> bytes:
        header = tarfile.TarInfo(name)
        header.size = len(content)
        return gzip.compress(header.tobuf(tarfile.USTAR_FORMAT) + content + bytes(-len(content) % tarfile.BLOCKSIZE))

    manifest = member(MANIFEST, json.dumps({"format": FORMAT, "schema": 1}).encode())
    picture = member(f"pictures/{'0' * 32}.jpg", bytes(LARGEST_FILE_BYTES))
    return manifest + picture * 256 + gzip.compress(bytes(2 * tarfile.BLOCKSIZE))


def _offer_backup(backup: bytes, phone: Phone) -> bool:
    return phone.restore(backup) == 422
