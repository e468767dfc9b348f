"""The model bundles that an administrator has installed over the shipped ones, and those that slides still need."""

import hashlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from smearbox.exam.terms import Film
from smearbox.records.durable import sync_folder, write_durably
from smearbox.records.faults import storage_errors
from smearbox.vision.bundle import shipped_path


class InstalledBundles:
    """A numbered pile for each film, whose top is in use. Each change is one file, so a power cut cannot split it."""

    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "models"
        self.upload, self.approved = self._folder / "upload.zip", self._folder / "approved.zip"
        self._kept = self._folder / "kept"

    def path(self, film: Film) -> Path:
        return [shipped_path(film), *self.installed(film)][-1]

    def installed(self, film: Film) -> list[Path]:
        return sorted(self._folder.glob(f"{film}-[0-9][0-9][0-9][0-9].zip"))

    def find(self, film: Film, sha256: str) -> Path | None:
        """The bundle with this hash: one that is installed or was kept, or the shipped one."""
        for path in (*self._kept.glob("*.zip"), *self.installed(film), shipped_path(film)):
            with suppress(OSError):
                if hashlib.sha256(path.read_bytes()).hexdigest() == sha256:
                    return path
        return None

    def keep(self, film: Film, sha256: str, *, beside: Collection[str]) -> None:
        """Keep a copy of a bundle, which outlasts an update or a step back, and of the other copies those `beside`."""
        copy = self._kept / f"{film}-{sha256}.zip"
        if copy.exists() or not (path := self.find(film, sha256)):
            return
        with storage_errors():
            self._kept.mkdir(parents=True, exist_ok=True)
            write_durably(copy, path.read_bytes())
            for other in self._kept.glob(f"{film}-*.zip"):
                if other != copy and other.stem.removeprefix(f"{film}-") not in beside:
                    other.unlink()

    def receive(self, bundle: bytes) -> None:
        with storage_errors():
            self._folder.mkdir(parents=True, exist_ok=True)
            write_durably(self.upload, bundle)

    def approve_upload(self) -> None:
        """Note that the upload has passed its trial. Nothing else can be installed."""
        with storage_errors():
            self.upload.replace(self.approved)

    def install_approved(self, film: Film) -> None:
        number = max((int(path.stem[-4:]) for path in self.installed(film)), default=0) + 1
        with storage_errors():
            self.approved.rename(self._folder / f"{film}-{number:04}.zip")
            sync_folder(self._folder)

    def restore_former(self, film: Film) -> None:
        if installed := self.installed(film):
            with storage_errors():
                installed[-1].unlink()
                sync_folder(self._folder)
