"""An update file: a header, an Ed25519 signature, and a zip of the application. Nothing unsigned is ever parsed."""

import io
import zipfile
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from smearbox.errors import SmearboxError
from smearbox.translations import N_

LARGEST_BYTES = 32 * 1024 * 1024
LARGEST_UNPACKED_BYTES = 128 * 1024 * 1024

_KIND = b"smearbox update, format "
_HEADER = _KIND + b"1\n"
_SIGNATURE_BYTES = 64


class UpdateError(SmearboxError):
    """The update was refused, and nothing was changed."""


def sign_application(application: Path, key: Ed25519PrivateKey) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in sorted(application.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                archive.write(path, path.relative_to(application))
    return _HEADER + key.sign(_HEADER + packed.getvalue()) + packed.getvalue()


def unpack_update(update: bytes, key: Ed25519PublicKey, folder: Path) -> None:
    with _open_verified(update, key) as archive:
        if sum(member.file_size for member in archive.infolist()) > LARGEST_UNPACKED_BYTES:
            raise UpdateError(N_("This update is too large for the box."))
        # Python would pass over a folder without the package, and the former version would seem to be the update.
        if "smearbox/__init__.py" not in archive.namelist():
            raise UpdateError(N_("This file is not a smearbox update."))
        archive.extractall(folder)


def _open_verified(update: bytes, key: Ed25519PublicKey) -> zipfile.ZipFile:
    if not update.startswith(_KIND):
        raise UpdateError(N_("This file is not a smearbox update."))
    if not update.startswith(_HEADER):
        raise UpdateError(N_("This update is for a newer card. Make a backup, and flash the new image."))
    signed = update.removeprefix(_HEADER)
    signature, packed = signed[:_SIGNATURE_BYTES], signed[_SIGNATURE_BYTES:]
    try:
        key.verify(signature, _HEADER + packed)
    except InvalidSignature:
        raise UpdateError(N_("This update is damaged, or was not signed by whoever made this box's card.")) from None
    return zipfile.ZipFile(io.BytesIO(packed))
