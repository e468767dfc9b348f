"""The laboratory's words."""

from enum import StrEnum

# What an 18 mm eyepiece shows through a 100x objective.
STANDARD_FIELD_MM2 = 0.0254


class Film(StrEnum):
    THICK = "thick"
    THIN = "thin"


class Label(StrEnum):
    PARASITE = "parasite"
    WBC = "wbc"
    RBC = "rbc"


class LifeStage(StrEnum):
    RING = "ring"
    TROPHOZOITE = "trophozoite"
    SCHIZONT = "schizont"
    GAMETOCYTE = "gametocyte"


# The cell that a film's parasites are counted against.
REFERENCE_CELL = {Film.THICK: Label.WBC, Film.THIN: Label.RBC}
