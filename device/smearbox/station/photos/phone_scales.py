"""Which of a phone's kept scales holds for a picture. Scales are given oldest first."""

from collections.abc import Sequence
from dataclasses import replace

from smearbox.reading.files.frames import Framing
from smearbox.reading.scales import Scales
from smearbox.records.photos import PhoneScale

_VIDEO = Framing.of((0, 0), "video").optics


def scale_for(framing: Framing, kept: Sequence[PhoneScale]) -> PhoneScale | None:
    """The latest scale of this size whose optics do not contradict the picture's.

    An iPhone tells no optics in a photo taken on the page, and tells them in one from its library. Once a phone has
    told some, others are another zoom.
    """
    of_size = [scale for scale in kept if scale.framing[:2] == framing[:2]]
    told = {scale.framing[2] for scale in of_size} - {"", _VIDEO}
    if framing.optics == _VIDEO or (framing.optics and told - {framing.optics}):
        fitting = {framing.optics}
    else:
        fitting = {"", framing.optics, *told}
    return next((scale for scale in reversed(of_size) if scale.framing[2] in fitting), None)


def corrected(kept: Sequence[PhoneScale], typed: Scales) -> list[PhoneScale]:
    """The latest scale of each size for which the reader has typed one that is not kept yet, with that one."""
    changed = []
    for size, um_per_px in typed.given_for_size.items():
        of_size = [scale for scale in kept if scale.framing[:2] == size[:2]] or [PhoneScale(size, 0, None)]
        if all(scale.um_per_px != um_per_px for scale in of_size):
            changed.append(replace(of_size[-1], um_per_px=um_per_px))
    return changed
