"""The second look's own thread. It trails behind the counting, and takes each slide's best proposals first."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from smearbox.records.database import Database
from smearbox.records.faults import StorageError
from smearbox.records.proposals import StoredProposal, best_proposals, proposal_ids, slides_with_proposals
from smearbox.records.slides import Slide, find_slide, slides_of
from smearbox.station.models.detectors import Models
from smearbox.station.refusals import Refusal, RefusedError
from smearbox.vision.second_look import Opinion, SecondLook

# How long a caller waits for the second look, unless it has something to show meanwhile.
PATIENCE_S = 25.0

# Opinions are handed in together, but soon enough for a strong suspect to be still under the objective.
_MOST_AT_A_TIME, _LONGEST_BATCH_S = 32, 0.15
_RETRY_S, _JOIN_S = 2.0, 5.0

log = logging.getLogger(__name__)


class JudgedProposal(NamedTuple):
    proposal: StoredProposal
    opinion: Opinion


class TrailingLook:
    """Its work is in the records, so a power cut loses none. `hand_in` returns once the opinions are stored."""

    def __init__(
        self, database: Database, models: Models, hand_in: Callable[[Slide, Sequence[JudgedProposal]], None]
    ) -> None:
        self._database, self._models, self._hand_in = database, models, hand_in
        self._wanted, self._advanced = threading.Event(), threading.Condition()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="second look", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._stopping = True
        self._wanted.set()
        self._thread.join(_JOIN_S)

    def wake(self) -> None:
        self._wanted.set()

    def catch_up(self, serial: int, patience_s: float = PATIENCE_S) -> bool:
        """Wait until what an examination's films have shown so far is judged, and say whether it is.

        Never call this in the worker's turn, which the opinions need.
        """
        deadline = time.monotonic() + patience_s
        with self._database.read() as connection:
            asked = [(slide, proposal_ids(connection, slide.id)) for slide in slides_of(connection, serial)]
        return all(self._wait_for(slide, ids, deadline) for slide, ids in asked if ids)

    def require(self, serial: int, patience_s: float = PATIENCE_S) -> None:
        """Catch up, or refuse."""
        if not self.catch_up(serial, patience_s):
            with self._database.read() as connection:
                behind = [slide for slide in slides_of(connection, serial) if proposal_ids(connection, slide.id)]
            # A lost model is the better reason, as no wait will mend it.
            for slide in behind:
                self._models.detector_of(slide)
            raise RefusedError(Refusal.SECOND_LOOK)

    def _wait_for(self, slide: Slide, asked: range, deadline: float) -> bool:
        def is_done() -> bool:
            with self._database.read() as connection:
                return proposal_ids(connection, slide.id).start not in asked

        self.wake()
        with self._advanced:
            return bool(self._second_look(slide)) and self._advanced.wait_for(is_done, deadline - time.monotonic())

    def _run(self) -> None:
        while not self._stopping:
            self._wanted.clear()
            judged_some = False
            try:
                with suppress(RefusedError, StorageError):
                    judged_some = self._judge_some()
            except Exception:
                log.exception("The second look failed")
            with self._advanced:
                self._advanced.notify_all()
            if not judged_some:
                self._wanted.wait(_RETRY_S)

    def _judge_some(self) -> bool:
        with self._database.read() as connection:
            slides = [find_slide(connection, slide_id) for slide_id in slides_with_proposals(connection)]
        for slide in slides:
            if slide and (second := self._second_look(slide)):
                self._hand_in(slide, self._judge_best(slide, second))
                return True
        return False

    def _judge_best(self, slide: Slide, second: SecondLook) -> list[JudgedProposal]:
        with self._database.read() as connection:
            proposals = best_proposals(connection, slide.id, _MOST_AT_A_TIME)
        judged, deadline = [], time.monotonic() + _LONGEST_BATCH_S
        for proposal in proposals:
            crop = np.frombuffer(proposal.crop, np.uint8).reshape(second.card.side_px, second.card.side_px, 3)
            judged.append(JudgedProposal(proposal, second.judge(crop, proposal.detection)))
            if time.monotonic() > deadline:
                break
        return judged

    def _second_look(self, slide: Slide) -> SecondLook | None:
        try:
            return self._models.detector_of(slide).second_look
        except RefusedError:
            return None
