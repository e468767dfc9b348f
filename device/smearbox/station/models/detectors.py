"""The detectors: each film's for a new slide, and the one that began any other."""

import sqlite3
import threading
from contextlib import suppress
from functools import lru_cache

from smearbox.exam.terms import Film
from smearbox.records.bundles import InstalledBundles
from smearbox.records.slides import Slide, bundles_of_open_slides, provide_slide
from smearbox.station.refusals import Refusal, RefusedError
from smearbox.vision.bundle import BundleError, load_bundle
from smearbox.vision.detector import Detector

# One for the slide on the stage, and one for a parked slide whose photos are being read.
_OTHERS_IN_MEMORY = 2


class Models:
    """Any thread may ask for a detector. `faults` says what is wrong with a film's model that would not load."""

    def __init__(self, bundles: InstalledBundles, *, threads: int = 1) -> None:
        self._bundles, self._threads = bundles, threads
        self._in_use: dict[Film, Detector] = {}
        self._former = lru_cache(_OTHERS_IN_MEMORY)(self._find)
        self._learnt = lru_cache(_OTHERS_IN_MEMORY)(Detector.with_head)
        self._lock = threading.RLock()
        self.faults: dict[Film, str] = {}

    def detector(self, film: Film) -> Detector:
        """The detector of the bundle in use, without what has been learnt here."""
        with self._lock:
            if film not in self._in_use:
                raise RefusedError(Refusal.MODEL)
            return self._in_use[film]

    def detector_of(self, slide: Slide) -> Detector:
        """The detector that began a slide, for one model reads the whole of it."""
        with self._lock:
            base = in_use = self._in_use.get(slide.film)
            if not (in_use and in_use.bundle.sha256 == slide.base_sha256):
                base = self._former(slide.film, slide.base_sha256)
            if base is None:
                raise RefusedError(Refusal.MODEL_CHANGED if in_use else Refusal.MODEL)
            return self._learnt(base, slide.learnt_head, slide.bundle_sha256) if slide.learnt_head else base

    def file(self, film: Film) -> bytes:
        """The bundle in use, as it was shipped or installed."""
        if not (path := self._bundles.find(film, self.detector(film).bundle.sha256)):
            raise RefusedError(Refusal.MODEL)
        return path.read_bytes()

    def provide_slide(self, connection: sqlite3.Connection, serial: int, film: Film, set_up: str) -> int:
        """An examination's slide of this film. One with no field yet takes on the model in use."""
        bundle = self.detector(film).bundle
        self._bundles.keep(film, bundle.sha256, beside=bundles_of_open_slides(connection))
        return provide_slide(connection, serial, bundle, set_up)

    def reload(self) -> None:
        with self._lock:
            self._in_use.clear()
            self._former.cache_clear()
            self._learnt.cache_clear()
            self.load_missing()

    def load_missing(self) -> None:
        faults = {}
        with self._lock:
            for film in Film:
                if film not in self._in_use:
                    try:
                        self._in_use[film] = self._load(film)
                    except BundleError as error:
                        faults[film] = str(error)
        self.faults = faults

    def _load(self, film: Film) -> Detector:
        path = self._bundles.path(film)
        bundle = load_bundle(path)
        if bundle.card.film is not film:
            raise BundleError(f"{path.name} is a model for {bundle.card.film} films, not for {film} ones.")
        return Detector(bundle, threads=self._threads)

    def _find(self, film: Film, sha256: str) -> Detector | None:
        if path := self._bundles.find(film, sha256):
            with suppress(BundleError):
                return Detector(load_bundle(path), threads=self._threads)
        return None
