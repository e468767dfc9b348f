"""A recipe: the TOML file that says what to train, on what, and for how long."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from smearbox.errors import SmearboxError
from smearbox.exam.terms import Film, LifeStage
from smearbox.vision.bundle import Card
from smearbox_train.datasets import read_dataset
from smearbox_train.datasets.fields import Dataset, LabelledField
from smearbox_train.datasets.marks import ANY_CASE

Share = Annotated[float, Field(ge=0, le=1)]


class RecipeError(SmearboxError):
    """A recipe cannot be used."""


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Credited(_Table):
    name: str
    credit: str = "not stated"
    terms: str = "not stated"
    weight: NonNegativeFloat = 1
    # The stage and the species of its parasites, where their labels give none and nearly all are of one.
    stage: Annotated[LifeStage, ANY_CASE] | None = None
    species: str | None = None


class FieldSet(Credited):
    """Whole fields. Paths are relative to the data folder, and `weight` is the set's share of the crops."""

    train: Path
    val: Path | None = None
    um_per_px: PositiveFloat | dict[int, PositiveFloat] | None = None
    classes: dict[str, str] = {}
    # The share of its parasites that have no label.
    missed: Annotated[float, Field(ge=0, lt=1)] = 0
    # On a thin film: the boxes surround the parasite, not its red cell.
    loose_boxes: bool = False
    # The same regions through a low-cost microscope, under the same file names.
    low_cost: Path | None = None

    def read(self, path: Path, film: Film) -> Dataset:
        return replace(read_dataset(path, um_per_px=self.um_per_px, classes=self.classes, film=film), name=self.name)


class CropSet(Credited):
    """Single objects in a zip, those that are parasites in its folder `parasite`."""

    train: Path
    um_per_px: PositiveFloat


class Network(_Table):
    kind: Annotated[Literal["lite", "chibuta"], ANY_CASE] = "lite"
    # The lite network's channels at strides 2, 4, 8 and 16.
    widths: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (8, 16, 32, 48)
    # Float weights to go on from: a file of the package's `weights` folder, or a full path.
    start_from: Literal[False] | str = False
    # Where those came from.
    start_credit: str = "not stated"
    # How far the weights that are kept lie from those towards the trained ones.
    tuned_share: Share = 1


class Training(_Table):
    seed: int = Field(1, ge=0)
    steps: PositiveInt
    # A round ends with a checkpoint and a validation, and the next begins by mining.
    round_steps: PositiveInt = 1500
    batch: PositiveInt = 24
    # With several sizes, one is drawn every ten steps, and the same film is stretched to it.
    crop_px: Annotated[tuple[Annotated[int, Field(ge=32, multiple_of=16)], ...], Field(min_length=1)] = (112,)
    # The share of its own size by which a step changes a kernel.
    learning_rate: PositiveFloat = 0.012
    weight_decay: NonNegativeFloat = 0.02
    cheap_optics: Share = 0.5
    stain_spread: NonNegativeFloat = 1
    redyed: Share = 0
    grafts: Share = 0.3
    hard_negatives: Share = 0.2
    # What a parasite seen through low-cost optics counts for. Above 1, sensitivity holds there at precision's cost.
    cheap_optics_recall: PositiveFloat = 1
    # On infected film, a false suspect's loss is multiplied by 1 - doubt x its score squared: it may only lack a label.
    doubt: Share = 0.7
    contrastive_weight: NonNegativeFloat = 0


class SecondLookRecipe(_Table):
    # The crop's side, at the working scale.
    side_px: Annotated[int, Field(ge=32, le=128, multiple_of=8)]
    # The channels at strides 2, 4 and 8.
    widths: tuple[PositiveInt, PositiveInt, PositiveInt]
    proposed_from: Annotated[float, Field(ge=0.02, lt=1)] = 0.2


class Recipe(_Table):
    film: Annotated[Film, ANY_CASE]
    um_per_px: Annotated[float, Field(ge=0.05, le=1)]
    # The share of the validation parasites that the bundle's threshold must keep.
    min_recall: Share = 0
    # The false suspects on uninfected fields that the threshold may let through: 3 in a standard field.
    most_false_per_mm2: PositiveFloat = 118
    network: Network = Network()
    training: Training
    second_look: SecondLookRecipe | Literal[False] = False
    sets: Annotated[tuple[FieldSet, ...], Field(min_length=1)]
    crops: tuple[CropSet, ...] = ()
    # The names of sets that are only validated on, as if their weight were 0.
    leave_out: tuple[str, ...] = ()

    @property
    def trained_sets(self) -> list[FieldSet]:
        return [entry for entry in self.sets if entry.weight and entry.name not in self.leave_out]

    @property
    def trained_crops(self) -> list[CropSet]:
        return [entry for entry in self.crops if entry.weight and entry.name not in self.leave_out]

    @model_validator(mode="after")
    def _leaves_out_its_own_sets(self) -> Self:
        if unknown := set(self.leave_out) - {entry.name for entry in (*self.sets, *self.crops)}:
            raise ValueError(f"leave_out names no set of this recipe: {', '.join(sorted(unknown))}")
        return self

    @model_validator(mode="after")
    def _crops_fit_the_network(self) -> Self:
        if self.network.kind == "chibuta" and any(side % 32 for side in self.training.crop_px):
            raise ValueError("the chibuta network takes a crop_px in multiples of 32")
        if self.network.kind == "chibuta" and self.second_look:
            raise ValueError("only the lite network takes a second look")
        return self

    def validation_sets(self, data: Path) -> list[Dataset]:
        return [entry.read(data / entry.val, self.film) for entry in self.sets if entry.val]

    def training_fields(self, data: Path) -> list[list[LabelledField]]:
        """For each of the `trained_sets`, the fields whose scale is known."""
        sets = (entry.read(data / entry.train, self.film) for entry in self.trained_sets)
        return [[field for field in each.fields if field.um_per_px] for each in sets]


def read_recipe(path: Path) -> Recipe:
    return _checked(_read_tables(path, ()), str(path))


def recipe_of(card: Card) -> Recipe:
    return _checked(card.recipe, "The bundle's recipe")


def _checked(tables: dict[str, object], source: str) -> Recipe:
    try:
        return Recipe.model_validate(tables)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, problem['loc'])) or 'recipe'}: {problem['msg']}" for problem in error.errors())
        raise RecipeError(f"{source}: {'; '.join(problems)}.") from error


def _read_tables(path: Path, children: tuple[Path, ...]) -> dict[str, object]:
    """A recipe that `extends` another replaces that one's values, table by table."""
    if path.resolve() in children:
        raise RecipeError(f"{path} extends itself.")
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise RecipeError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise RecipeError(f"{path}: {error}") from error
    if "extends" not in tables:
        return tables
    merged = _read_tables(path.parent / str(tables.pop("extends")), (*children, path.resolve()))
    for key, value in tables.items():
        old = merged.get(key)
        merged[key] = old | value if isinstance(old, dict) and isinstance(value, dict) else value
    return merged
