"""Scan a study's slides side by side, each in a process that the others outlive."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from smearbox.cli.scan.annotate import AnnotatedFolder
from smearbox.cli.scan.output import field_record
from smearbox.cli.scan.slide import ScannedSlide, ScanOptions, scan_slide, set_up_opencv
from smearbox.errors import SmearboxError
from smearbox.exam.terms import Film
from smearbox.reading.files.finding import UnreadableError, list_slides, list_sources
from smearbox.reading.scanner import ScannedField
from smearbox.vision.bundle import load_bundle
from smearbox.vision.detector import Detector

# Rows come in order, so slides that finish behind a long one wait in memory. This many for each process may.
_SLIDES_AHEAD = 8
_CRASHED = "Reading stopped abruptly, perhaps for lack of memory. Scan this slide by itself, or with fewer --threads."


@dataclass(frozen=True)
class Study:
    """What every slide of a study is read with. `annotated` gets a folder for each."""

    bundle: Path
    options: ScanOptions
    annotated: Path | None
    with_fields: bool


class SlideLog:
    """What was said of a slide, kept until it is that slide's turn. `fields` are JSON records, given their `film`."""

    def __init__(self, film: Film | None = None) -> None:
        self._film = film
        self.fields: list[dict[str, object]] = []
        self.messages: list[str] = []

    def progress(self, step: str, share: float) -> None:
        """A study's progress is counted in slides."""

    def scale_found(self, message: str) -> None:
        """A study's rows have the scale."""

    def tell(self, message: str) -> None:
        self.messages.append(message)

    def field(self, field: ScannedField) -> None:
        if self._film:
            self.fields.append(field_record(field, self._film))


def all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def slides_in(studies: Sequence[Path], tell: Callable[[str], None], *, but: Path | None = None) -> dict[str, Path]:
    """Each slide's folder by its name. A folder that has no folders in it is one slide."""
    folders: list[Path] = []
    for study in studies:
        inside = [folder for folder in list_slides(study) if not but or folder.resolve() != but.resolve()]
        folders += inside or [study]
        with suppress(UnreadableError):
            if inside and (loose := list_sources(study)):
                tell(f"{len(loose):,} pictures or videos directly in {study} belong to no slide, and are not read.")
    names = Counter(folder.absolute().name.casefold() for folder in folders)
    return {
        name if names[(name := folder.absolute().name).casefold()] == 1 else folder.as_posix(): folder
        for folder in folders
    }


def scan_study(
    study: Study, slides: Mapping[str, Path], processes: int
) -> Generator[tuple[ScannedSlide, SlideLog], None, None]:
    """Every slide in order, whatever becomes of the others."""
    # Each process has a core to itself, so NumPy's own threads would only get in each other's way.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    own, workers = threading.local(), []

    def scan(name: str) -> tuple[ScannedSlide, SlideLog]:
        # A pool of one for each thread, since a process that dies takes all the work of its pool along.
        if not hasattr(own, "worker"):
            own.worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _begin)
            workers.append(own.worker)
        try:
            future: Future[tuple[ScannedSlide, SlideLog]] = own.worker.submit(_scan, study, name, slides[name])
            return future.result()
        except BrokenProcessPool:
            del own.worker
            return _failed(name, _CRASHED)

    threads = ThreadPoolExecutor(processes)
    try:
        yield from _in_order((threads.submit(scan, name) for name in slides), _SLIDES_AHEAD * processes)
    finally:
        threads.shutdown(cancel_futures=True)
        for worker in workers:
            worker.shutdown()


def _in_order(
    begun: Iterator[Future[tuple[ScannedSlide, SlideLog]]], ahead: int
) -> Iterator[tuple[ScannedSlide, SlideLog]]:
    waiting = deque(islice(begun, ahead))
    while waiting:
        yield waiting.popleft().result()
        waiting.extend(islice(begun, 1))


def _begin() -> None:
    # Ctrl-C reaches every process, and only the first should speak of it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    set_up_opencv(1)


def _scan(study: Study, name: str, folder: Path) -> tuple[ScannedSlide, SlideLog]:
    bundle = load_bundle(study.bundle)
    log = SlideLog(bundle.card.film if study.with_fields else None)
    # A detector keeps memory for each size of picture, and each slide's scale gives another, so the last one goes.
    gc.collect()
    try:
        list_sources(folder)
        own_folder = name.replace("/", "-").replace(":", "")
        annotated = AnnotatedFolder(study.annotated / own_folder) if study.annotated else None
        return scan_slide(name, [folder], Detector(bundle), study.options, log, annotated), log
    except SmearboxError as error:
        return _failed(name, str(error))
    except Exception as error:
        # A fault of our own on one slide must not cost a night's run.
        return _failed(name, f"Reading failed with {error!r}. Scan this slide by itself to see where.")


def _failed(name: str, problem: str) -> tuple[ScannedSlide, SlideLog]:
    log = SlideLog()
    log.tell(problem)
    return ScannedSlide(name, problems=[problem]), log
