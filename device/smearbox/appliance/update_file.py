"""An update file: a header, an Ed25519 signature, and a zip of the application with any libraries that it brings.

What is signed is the header and the zip's SHA-256, so that a box never holds the file in memory. Nothing unsigned is
ever parsed.
"""

import hashlib
import io
import re
import shutil
import sys
import zipfile
from importlib import metadata
from pathlib import Path
from typing import IO

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from smearbox.errors import SmearboxError
from smearbox.translations import N_

# All the libraries together are about two thirds of each. An upload lies twice in a 1 GB board's memory on its way.
LARGEST_BYTES = 160 * 2**20
LARGEST_UNPACKED_BYTES = 512 * 2**20
TOO_LARGE = N_("This update is too large for the box.")

_KIND = b"smearbox update, format "
# The helper, the units, Python and NumPy are never updated. Raise the format when the application needs a newer helper,
# unit or Python, and cards with the old ones refuse it.
_HEADER = _KIND + b"3\n"
_OLDER_HEADERS = (_KIND + b"1\n", _KIND + b"2\n")
_REQUIREMENT = re.compile(r"^Requires-Dist: ([\w.-]+)(?:(>=|==)([\w.]+))?", re.MULTILINE)
_NOT_AN_UPDATE = N_("This file is not a smearbox update.")
_OLDER_THAN_CARD = N_("This update is older than the box's card.")
_NEEDS_NEW_CARD = N_("This update is for a newer card. Make a backup, and flash the new image.")
_SIGNATURE_BYTES = 64


class UpdateError(SmearboxError):
    """The update was refused, and nothing was changed."""


def sign_application(application: Path, key: Ed25519PrivateKey) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in sorted(application.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                archive.write(path, path.relative_to(application))
    packed.seek(0)
    return _HEADER + key.sign(_what_is_signed(packed)) + packed.getvalue()


def unpack_update(update: IO[bytes], key: Ed25519PublicKey, folder: Path) -> None:
    """Fill `folder`, which the caller removes after a refusal."""
    with _open_verified(update, key) as archive:
        unpacked_bytes = sum(member.file_size for member in archive.infolist())
        if unpacked_bytes > LARGEST_UNPACKED_BYTES:
            raise UpdateError(TOO_LARGE)
        # Python would pass over a folder without the package, and the former version would seem to be the update.
        if "smearbox/__init__.py" not in archive.namelist():
            raise UpdateError(_NOT_AN_UPDATE)
        bytecode_bytes = sum(member.file_size for member in archive.infolist() if member.filename.endswith(".py"))
        require_room(folder.parent, unpacked_bytes + bytecode_bytes)
        archive.extractall(folder)
    # A library that is imported on first use would pass the trial, and fail in the middle of a clinic's day.
    for described in folder.glob("smearbox-*.dist-info/METADATA"):
        for name, relation, wanted in _REQUIREMENT.findall(described.read_text(encoding="utf-8")):
            _require_library(name, wanted, folder, exactly=relation == "==")


def require_room(folder: Path, needed_bytes: int) -> None:
    if shutil.disk_usage(folder).free < needed_bytes:
        raise UpdateError(N_("The card has too little room for this update. Make a backup, and move to a larger card."))


def _require_library(name: str, wanted: str, folder: Path, *, exactly: bool) -> None:
    """The daemon will look in the update first, and then on the card, where this program's own libraries are."""
    found = next(iter(metadata.distributions(name=name, path=[str(folder), *sys.path])), None)
    if not found or _release(found.version) < _release(wanted):
        raise UpdateError(_NEEDS_NEW_CARD)
    if exactly and _release(found.version) != _release(wanted):
        raise UpdateError(_OLDER_THAN_CARD)


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def _open_verified(update: IO[bytes], key: Ed25519PublicKey) -> zipfile.ZipFile:
    header = update.read(len(_HEADER))
    if not header.startswith(_KIND):
        raise UpdateError(_NOT_AN_UPDATE)
    if header != _HEADER:
        raise UpdateError(_OLDER_THAN_CARD if header in _OLDER_HEADERS else _NEEDS_NEW_CARD)
    signature = update.read(_SIGNATURE_BYTES)
    try:
        key.verify(signature, _what_is_signed(update))
    except InvalidSignature:
        raise UpdateError(N_("This update is damaged, or was not signed by whoever made this box's card.")) from None
    return zipfile.ZipFile(update)  # A zip is read from its end, so what comes before it does no harm.


def _what_is_signed(packed: IO[bytes]) -> bytes:
    digest = hashlib.sha256()
    while piece := packed.read(2**20):
        digest.update(piece)
    return _HEADER + digest.digest()
