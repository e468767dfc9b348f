"""Learning from the readers' decisions, in a thread of its own, and what an administrator does about it."""

import logging
import sqlite3
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby

import numpy as np

from smearbox.exam.terms import Film
from smearbox.records.faults import StorageError
from smearbox.records.learning import (
    LearntHead,
    StoredExample,
    TeachingSlide,
    add_head,
    examples_of,
    head_in_force,
    is_learning_on,
    own_scores,
    switch_learning,
    teaching_set_ups,
    teaching_slides,
    undo_head,
)
from smearbox.records.pictures import Pictures
from smearbox.records.suspects import find_suspect, keep_look
from smearbox.station.bench.optics import Optics
from smearbox.station.models.detectors import Models
from smearbox.station.refusals import RefusedError, found
from smearbox.station.sources import Source, SourceKind
from smearbox.station.transactions import Transactions
from smearbox.translations import N_
from smearbox.vision.bundle import HEAD_FILE, Bundle, pack, unpack
from smearbox.vision.detector import Detector
from smearbox.vision.learning import Examples, Failing, learn

# The latest so many of each verdict bound a fit's time and memory, and a run of healthy slides displaces no parasite.
_MOST_OF_EACH = 600
_PATIENCE_S, _JOIN_S = 25.0, 5.0

log = logging.getLogger(__name__)

_Taught = list[tuple[TeachingSlide, Examples]]


@dataclass(frozen=True, kw_only=True)
class SourceLearning:
    """What is in use for one source, which last taught with the examination `serial`.

    `failing` is why its latest correction is not used, and `checked_on` counts the parasites by which the box checks
    its own sensitivity there.
    """

    kind: SourceKind
    serial: int | None
    in_use: LearntHead | None
    failing: Failing | None
    checked_on: int


@dataclass(frozen=True, kw_only=True)
class LearningState:
    """What a film's model has learnt from the decisions on `parasites` and `look_alikes`. The camera comes first."""

    possible: bool = False
    on: bool = False
    parasites: int = 0
    look_alikes: int = 0
    sources: tuple[SourceLearning, ...] = ()

    @property
    def heads(self) -> dict[str, LearntHead]:
        """Those in use, by their hashes."""
        return {source.in_use.sha256: source.in_use for source in self.sources if source.in_use}


class Learning:
    """All that it needs and makes is in the records. A power cut only has it begin its last round again."""

    def __init__(self, transactions: Transactions, pictures: Pictures, models: Models, optics: Optics) -> None:
        self._transactions, self._pictures, self._models, self._optics = transactions, pictures, models, optics
        self._rounds: dict[Film, LearningState] = {}
        # What each film and set-up was last tried on, and why that failed.
        self._tried: dict[tuple[Film, str], tuple[object, Failing | None]] = {}
        self._asked = self._answered = 0
        self._stopping = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="learning", daemon=True)

    def start(self) -> None:
        self.wake()
        self._thread.start()

    def close(self) -> None:
        self._stopping = True
        self.wake()
        self._thread.join(_JOIN_S)

    def wake(self) -> None:
        """There may be something new to learn from."""
        with self._changed:
            self._asked += 1
            self._changed.notify_all()

    def state(self, film: Film, patience_s: float = 2.0) -> LearningState:
        self._settle(patience_s)
        try:
            base = self._models.detector(film)
        except RefusedError:
            return LearningState()
        with self._transactions.read() as connection:
            return replace(
                self._rounds.get(film, LearningState()),
                possible=base.second_look is not None,
                on=is_learning_on(connection, film),
                sources=tuple(
                    SourceLearning(
                        kind=Source(set_up).kind,
                        serial=serial,
                        in_use=head_in_force(connection, base.bundle.sha256, set_up),
                        failing=self._tried.get((film, set_up), (None, None))[1],
                        checked_on=len(own_scores(connection, film, base.bundle.sha256, set_up)),
                    )
                    for set_up, serial in self._set_ups(connection, film).items()
                ),
            )

    def bundle_file(self, film: Film, sha256: str | None = None) -> bytes:
        """The model with all that the slides signed so far have taught it: the one named, or else the first in use."""
        heads = self.state(film, _PATIENCE_S).heads
        learnt = found(heads.get(sha256)) if sha256 else next(iter(heads.values()), None)
        return _with_head(self._models.detector(film).bundle, learnt.head) if learnt else self._models.file(film)

    def undo(self, film: Film, sha256: str, *, by: str) -> bool:
        """Take back what a source learnt last, if that is still `sha256`. So a second tap does not go back twice."""
        with self._transactions.transaction() as transaction:
            if (learnt := self.state(film, 0).heads.get(sha256)) is None:
                return False
            undo_head(transaction.connection, learnt)
            transaction.audit(by, N_("Undid what the model had learnt"), sha256[:12])
        self.wake()
        return True

    def switch(self, film: Film, *, on: bool, by: str) -> None:
        with self._transactions.transaction() as transaction:
            if is_learning_on(transaction.connection, film) != on:
                switch_learning(transaction.connection, film, on=on)
                transaction.audit(by, N_("Switched learning on") if on else N_("Switched learning off"), film)
        self.wake()

    def _settle(self, patience_s: float) -> None:
        with self._changed:
            asked = self._asked
            self._changed.wait_for(lambda: self._answered >= asked, patience_s)

    def _run(self) -> None:
        while not self._stopping:
            asked = self._asked
            for film in Film:
                try:
                    with suppress(RefusedError, StorageError):
                        self._learn(film)
                except Exception:
                    log.exception("Learning failed")
            with self._changed:
                self._answered = asked
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._asked != self._answered)

    def _set_ups(self, connection: sqlite3.Connection, film: Film) -> dict[str, int | None]:
        """The sources that can still give slides. A camera's earlier set-ups cannot."""
        taught, camera = teaching_set_ups(connection, film), self._optics.set_up
        others = {set_up: serial for set_up, serial in taught.items() if Source(set_up).kind is not SourceKind.CAMERA}
        return {**({camera: taught.get(camera)} if camera else {}), **others}

    def _learn(self, film: Film) -> None:
        base = self._models.detector(film)
        with self._transactions.read() as connection:
            on, set_ups = is_learning_on(connection, film), self._set_ups(connection, film)
        if not (on and base.second_look):
            return
        taught = self._taught(film, base.bundle)
        verdicts = [parasite for _, examples in taught for parasite in examples.parasite.tolist()]
        self._rounds[film] = LearningState(parasites=verdicts.count(True), look_alikes=verdicts.count(False))
        for set_up in set_ups:
            self._try(base, set_up, *_split(taught, set_up))

    def _try(self, base: Detector, set_up: str, later: _Taught, earlier: _Taught) -> None:
        """Fit a head to the earlier slides, and put it in force for this set-up if it proves itself on the later."""
        bundle, second = base.bundle, found(base.second_look)
        with self._transactions.read() as connection:
            in_use = head_in_force(connection, bundle.sha256, set_up)
        key, verdicts = (bundle.card.film, set_up), [(s.id, each.parasite.tolist()) for s, each in later + earlier]
        this_round = bundle.sha256, in_use, verdicts
        if self._tried.get(key, (None, None))[0] == this_round:
            return
        failing = None
        if earlier and (in_use is None or earlier[0][0].id > in_use.last_slide_fitted):
            fitted, proof = _joined(earlier), _joined(later)
            head_in_use = second.with_head(in_use.head).head if in_use else second.head
            candidate = learn(second, bundle.card.performance.threshold, fitted, proof, head_in_use)
            if not (failing := candidate.failing):
                head = candidate.head.astype("<f4").tobytes()
                learnt = LearntHead(
                    sha256=unpack(_with_head(bundle, head)).sha256,
                    film=bundle.card.film,
                    base_sha256=bundle.sha256,
                    set_up=set_up,
                    head=head,
                    slides=len(earlier),
                    decisions=len(fitted.parasite),
                    last_slide_fitted=earlier[0][0].id,
                    last_slide_proved=later[0][0].id,
                    later_decisions=len(proof.parasite),
                    rank=candidate.rank,
                    rank_unlearnt=candidate.rank_unlearnt,
                )
                if not self._adopt(learnt, [slide for slide, _ in later + earlier], in_use):
                    return
        self._tried[key] = this_round, failing

    def _adopt(self, learnt: LearntHead, slides: Sequence[TeachingSlide], in_use: LearntHead | None) -> bool:
        """Put a head in force, unless an undo, an amendment or a restore has overtaken its round."""
        with self._transactions.transaction() as transaction:
            connection = transaction.connection
            still_in_use = head_in_force(connection, learnt.base_sha256, learnt.set_up) == in_use
            if not (still_in_use and set(slides) <= set(teaching_slides(connection, learnt.film))):
                return False
            add_head(connection, learnt)
            transaction.audit("smearbox", N_("The model learnt from its readers"), learnt.sha256[:12])
        return True

    def _taught(self, film: Film, bundle: Bundle) -> _Taught:
        """The latest lessons, by slide and newest first."""
        # The worker's detector is for the worker's thread alone.
        detector = cache(lambda: Detector(bundle))
        taught, room = [], dict.fromkeys((True, False), _MOST_OF_EACH)
        with self._transactions.read() as connection:
            slides = teaching_slides(connection, film)
        for slide in slides:
            if self._stopping or not any(room.values()):
                break
            with self._transactions.read() as connection:
                stored = [
                    each for each in examples_of(connection, slide.id, bundle.sha256) if each.look or each.picture
                ]
            wanted = []
            for example in stored:
                if room[example.parasite]:
                    room[example.parasite] -= 1
                    wanted.append(example)
            looks = [(example.look, example.parasite) for example in wanted if example.look]
            if unseen := [example for example in wanted if not example.look]:
                looks += self._look_again(detector(), unseen)
            if looks:
                features = np.array([np.frombuffer(features, "<f2") for (_, features), _ in looks], np.float32)
                firsts = np.array([first_score for (first_score, _), _ in looks], np.float32)
                taught.append((slide, Examples(features, firsts, np.array([parasite for _, parasite in looks]))))
        return taught

    def _look_again(self, detector: Detector, examples: list[StoredExample]) -> list[tuple[tuple[float, bytes], bool]]:
        """Show a new bundle the pictures of what was decided under a former one, and keep what it makes of them."""
        seen = []
        for (name, um_per_px), group in groupby(examples, lambda example: (example.picture, example.um_per_px)):
            if name and (picture := self._pictures.read(name)) is not None:
                view = detector.look(picture, um_per_px)
                looks = ((each, detector.look_at(view, each.box).look) for each in group)
                seen += [(example, look) for example, look in looks if look]
        if seen:
            with self._transactions.transaction() as transaction:
                for example, look in seen:
                    sight = find_suspect(transaction.connection, example.suspect_id)
                    if sight and sight.box == example.box:
                        keep_look(transaction.connection, example.suspect_id, detector.bundle.sha256, look)
        return [((look.first_score, look.features.astype("<f2").tobytes()), example.parasite) for example, look in seen]


def _split(taught: _Taught, set_up: str) -> tuple[_Taught, _Taught]:
    """The fewest latest slides of this set-up that can prove a head, and all before them, if there are enough."""
    own = [each for each in taught if each[0].set_up == set_up]
    for count, (slide, _) in enumerate(own, start=1):
        if _joined(own[:count]).has_enough_of_each:
            earlier = [each for each in taught if each[0].id < slide.id]
            return (own[:count], earlier) if earlier and _joined(earlier).has_enough_of_each else ([], [])
    return [], []


def _joined(taught: _Taught) -> Examples:
    return Examples.joined([examples for _, examples in taught])


def _with_head(bundle: Bundle, head: bytes) -> bytes:
    return pack(bundle.card, {**bundle.parts, HEAD_FILE: head})
