"""Write a model bundle."""

import zipfile
from pathlib import Path

from smearbox.vision.bundle import CARD_FILE, NETWORK_FILE, Card


def write_bundle(path: Path, card: Card, network: bytes) -> None:
    """The same model gives the same bytes, and so the same hash."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    with zipfile.ZipFile(partial, "w") as archive:
        archive.writestr(zipfile.ZipInfo(CARD_FILE), card.model_dump_json(indent=1), zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo(NETWORK_FILE), network, zipfile.ZIP_DEFLATED)
    partial.replace(path)
