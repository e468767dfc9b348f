"""An update: the application, and each locked library that the oldest card which can take it does not have."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from image_builder.libraries import PROJECT, copy_application, install_wheels
from image_builder.tools import BuildError
from smearbox.appliance.update_file import LARGEST_BYTES, LARGEST_UNPACKED_BYTES, sign_application

_FIRST_CARD = PROJECT / "requirements/first-card.txt"


def build_update(key: Ed25519PrivateKey, wheels: Mapping[str, str]) -> bytes:
    with TemporaryDirectory() as folder:
        gather_update(Path(folder), wheels)
        unpacked_bytes = sum(path.stat().st_size for path in Path(folder).rglob("*"))
        signed = sign_application(Path(folder), key)
    if len(signed) > LARGEST_BYTES or unpacked_bytes > LARGEST_UNPACKED_BYTES:
        raise BuildError(
            f"This update has {len(signed) >> 20} MiB, and {unpacked_bytes >> 20} unpacked. "
            f"A box takes {LARGEST_BYTES >> 20} and {LARGEST_UNPACKED_BYTES >> 20}."
        )
    return signed


def gather_update(folder: Path, wheels: Mapping[str, str], version: str | None = None) -> None:
    """`wheels` has each `name==version` with its entry in a requirements file."""
    on_every_card = _FIRST_CARD.read_text().splitlines()
    if brought := [entry for wheel, entry in wheels.items() if wheel not in on_every_card]:
        install_wheels(brought, folder)
    copy_application(folder, version, wheels)
