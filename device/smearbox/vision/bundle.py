"""A model bundle: one zip file with the INT8 networks and the card that says how to read them."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Final, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from smearbox.errors import SmearboxError
from smearbox.exam.losses import LossModel
from smearbox.exam.performance import Performance
from smearbox.exam.terms import REFERENCE_CELL, Film, Label, LifeStage
from smearbox.vision.bundle_upgrades import upgraded

MAX_BUNDLE_BYTES = 32 * 2**20
FORMAT: Final = 3
NETWORK_FILE, CARD_FILE = "model.tflite", "model.json"
TRUNK_FILE, HEAD_FILE, REFERENCE_FILE = "second-look.tflite", "head.f32", "reference.bin"
# What a film's network finds. It may leave out a thin film's white cells.
CLASSES = {Film.THICK: (Label.PARASITE, Label.WBC), Film.THIN: (Label.PARASITE, Label.RBC, Label.WBC)}

_Length = Annotated[float, Field(gt=0, le=1000)]
_Score = Annotated[float, Field(gt=0, lt=1)]


class BundleError(SmearboxError):
    """A file is not a usable model bundle."""


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Head(_Frozen):
    """One grid of predictions. Each cell predicts one box for each anchor (width, height)."""

    stride: Literal[4, 8, 16, 32]
    anchors_um: Annotated[tuple[tuple[_Length, _Length], ...], Field(min_length=1)]
    sigmoid_offsets: bool = False


class SecondLookLayout(_Frozen):
    """How the second network is used.

    It sees a square of `side_um` around each parasite that the first scores `proposed_from` or more. Its features are
    `pooled` from a slice of the rows and columns of each named grid. The final logit is the first network's times
    `first_weight`, plus the head's. A stage is offered from a share of `stage_from`.
    """

    side_um: Annotated[float, Field(ge=2, le=50)]
    side_px: Annotated[int, Field(ge=16, le=256)]
    proposed_from: _Score
    pooled: Annotated[dict[str, tuple[int, int | None]], Field(min_length=1)]
    first_weight: float
    stage_from: float = 0
    species: tuple[str, ...] = ()
    multiply_adds: float = 0


class Layout(_Frozen):
    """What the networks' outputs mean."""

    film: Film
    classes: tuple[Label, ...]
    stages: tuple[LifeStage, ...]
    um_per_px: Annotated[float, Field(ge=0.05, le=1)]
    heads: Annotated[tuple[Head, ...], Field(min_length=1)]
    second_look: SecondLookLayout | None = None

    @model_validator(mode="after")
    def _has_the_films_classes(self) -> Self:
        if self.classes not in (CLASSES[self.film], CLASSES[self.film][:2]):
            raise ValueError(f"a {self.film} film's classes are parasite and {REFERENCE_CELL[self.film]}")
        return self


class Source(_Frozen):
    """A set that the model was trained on, or the weights that it began from."""

    name: str
    credit: str
    terms: str = "not stated"


class Card(Layout):
    """The parasite's threshold is that of `performance`."""

    format: Literal[3]
    cell_thresholds: dict[Label, _Score]
    performance: Performance
    multiply_adds_per_px: float
    recipe: dict[str, Any]
    training_sets: tuple[Source, ...]
    started_from: Source | None = None

    @property
    def thresholds(self) -> dict[Label, float]:
        return {Label.PARASITE: self.performance.threshold} | self.cell_thresholds

    @model_validator(mode="after")
    def _has_every_threshold(self) -> Self:
        if set(self.cell_thresholds) != set(self.classes[1:]):
            raise ValueError("each class needs a threshold")
        return self


@dataclass(frozen=True)
class Bundle:
    """`parts` holds every file but the card, by name. `sha256` is that of the zip."""

    card: Card
    parts: Mapping[str, bytes]
    sha256: str

    @property
    def network(self) -> bytes:
        return self.parts[NETWORK_FILE]


def shipped_path(film: Film) -> Path:
    return Path(__file__).parent.parent / "models" / f"{film}.zip"


def load_bundle(path: Path) -> Bundle:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BUNDLE_BYTES + 1)
    except OSError as error:
        raise BundleError(f"The model bundle {path} cannot be opened: {error.strerror}.") from error
    try:
        return unpack(content)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, (CARD_FILE, *first["loc"])))
        raise BundleError(f"{path.name} is not a usable model bundle: {where}: {first['msg']}.") from error
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError, OSError) as error:
        raise BundleError(f"{path.name} is not a usable model bundle: {error}.") from error


def pack(card: Card, parts: Mapping[str, bytes]) -> bytes:
    """A bundle's zip. The same model gives the same bytes, and so the same hash."""
    text = card.model_dump_json(indent=1)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, part in [(CARD_FILE, text.encode()), *sorted(parts.items())]:
            archive.writestr(zipfile.ZipInfo(name), part, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def unpack(content: bytes) -> Bundle:
    if len(content) > MAX_BUNDLE_BYTES:
        raise ValueError(f"it is larger than {MAX_BUNDLE_BYTES >> 20} MB")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        card = Card.model_validate(upgraded(json.loads(_read(archive, CARD_FILE)), _shipped_losses))
        names = (NETWORK_FILE, *((TRUNK_FILE, HEAD_FILE, REFERENCE_FILE) if card.second_look else ()))
        return Bundle(card, {name: _read(archive, name) for name in names}, hashlib.sha256(content).hexdigest())


def _shipped_losses(film: str) -> LossModel | None:
    return load_bundle(shipped_path(Film(film))).card.performance.losses


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    if name not in archive.namelist():
        raise ValueError(f"it has no {name}")
    member = archive.getinfo(name)
    if member.file_size > MAX_BUNDLE_BYTES:
        raise ValueError(f"{name} unpacks to more than {MAX_BUNDLE_BYTES >> 20} MB")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is not packed with plain zip compression")
    # With a size, zipfile never inflates more than that, whatever the archive's directory claims.
    with archive.open(name) as file:
        return file.read(MAX_BUNDLE_BYTES)
