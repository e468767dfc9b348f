"""The cues that a field's picture gives to the quality of its film. `vision/cues.py` measures them."""

from collections.abc import Mapping, Sequence
from enum import StrEnum


class Cue(StrEnum):
    """Each is a logarithm, unless it is a share or a ratio. The names are stored with each field."""

    # Of the whole field.
    FOCUS = "focus"  # the focus meter's reading, from 0 to 1
    HAZE = "haze"  # the film's mean optical density in green
    DOTS = "dots"  # small dark dots in a standard field
    # Of a band of its background.
    GRAIN = "grain"  # detail of a pixel's size, which is mostly noise
    MOTTLE = "mottle"  # detail of a parasite's size
    COLOUR_GRAIN = "colour_grain"
    COLOUR_MOTTLE = "colour_mottle"
    DIMMEST = "dimmest"  # the level of the dimmest colour
    BRIGHTEST = "brightest"  # the brightest colour's share of the camera's range
    # Of its white cells, or a thin film's red cells. A field that has none lacks these.
    STAIN = "stain"  # the optical density in green
    RED = "red"  # the density in red over that in green
    BLUE = "blue"  # the density in blue over that in green
    EDGE = "edge"  # how steep the outline is, in its softer direction
    EVENNESS = "evenness"  # the softer direction's share of that steepness
    MOST_BLUR = "most_blur"  # how far the outline is spread in its softest direction, whatever the stain
    LEAST_BLUR = "least_blur"  # the same in its sharpest direction
    DETAIL = "detail"  # the pattern inside, for its contrast
    SIZE = "size"
    CERTAINTY = "certainty"  # the log odds that the network gave the cell


Cues = Mapping[str, float]


def mean_cues(fields: Sequence[Cues]) -> Cues:
    """The mean of each cue over the fields that have it."""
    values = {cue: [cues[cue] for cues in fields if cue in cues] for cue in Cue}
    return {cue: sum(some) / len(some) for cue, some in values.items() if some}
