"""The two films' detectors, and what is wrong with one that would not load."""

from collections.abc import Callable
from pathlib import Path

from smearbox.exam.terms import Film
from smearbox.station.refusals import Refusal, RefusedError
from smearbox.vision.bundle import BundleError, load_bundle
from smearbox.vision.detector import Detector


class Models:
    def __init__(self, path_of: Callable[[Film], Path], *, threads: int = 1) -> None:
        self._path_of = path_of
        self._threads = threads
        self._detectors: dict[Film, Detector] = {}
        self.faults: dict[Film, str] = {}

    def detector(self, film: Film) -> Detector:
        if film not in self._detectors:
            raise RefusedError(Refusal.MODEL)
        return self._detectors[film]

    def reload(self) -> None:
        self._detectors.clear()
        self.load_missing()

    def load_missing(self) -> None:
        faults = {}
        for film in Film:
            if film not in self._detectors:
                try:
                    self._detectors[film] = self._load(film)
                except BundleError as error:
                    faults[film] = str(error)
        self.faults = faults

    def _load(self, film: Film) -> Detector:
        path = self._path_of(film)
        bundle = load_bundle(path)
        if bundle.card.film is not film:
            raise BundleError(f"{path.name} is a model for {bundle.card.film} films, not for {film} ones.")
        return Detector(bundle, threads=self._threads)
