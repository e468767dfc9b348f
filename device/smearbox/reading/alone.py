"""Read a field that is unrelated to any other."""

from smearbox.reading.outcome import Reading, Sighting, Stopwatch, listed_from
from smearbox.vision.detection import Picture
from smearbox.vision.detector import Detector
from smearbox.vision.frame_gates import Reason
from smearbox.vision.normalise import TooMuchFilmError


def read_alone(detector: Detector, picture: Picture, um_per_px: float, min_score: float | None = None) -> Reading:
    """Read a picture with no gates: all over its threshold counts. `min_score` lists weaker objects too."""
    watch, thresholds = Stopwatch(), detector.bundle.card.thresholds
    listed = listed_from(thresholds, min_score)
    try:
        view = detector.look(picture, um_per_px)
    except TooMuchFilmError:
        return Reading(Reason.TOO_LARGE)
    watch.lap("normalising")
    proposals = detector.propose(view, listed)
    watch.lap("decoding", detector.network_ms)
    sightings = tuple(
        Sighting(detection, detection.score >= thresholds[detection.label], True, key)
        for key, detection in enumerate(detector.decide(view, proposals, listed))
    )
    watch.lap("second_look")
    return Reading(None, view.area_mm2, sightings, timings=watch.timings)
