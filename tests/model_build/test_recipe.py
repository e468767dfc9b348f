from pathlib import Path

import pytest

from smearbox.exam.terms import Film
from smearbox.vision.bundle import load_bundle, shipped_path
from smearbox_train.recipe import RecipeError, read_recipe, recipe_of

RECIPES = Path(__file__).parents[2] / "model_build" / "recipes"


@pytest.mark.parametrize("film", Film)
def test_a_shipped_bundle_was_made_by_its_recipe(film):
    assert recipe_of(load_bundle(shipped_path(film)).card) == read_recipe(RECIPES / f"{film}.toml")


@pytest.mark.parametrize("name", ["chibuta", "codamal"])
def test_a_papers_recipe_trains_on_the_shipped_recipes_data(name):
    paper, shipped = read_recipe(RECIPES / f"{name}.toml"), read_recipe(RECIPES / "thin.toml")
    assert (paper.sets, paper.crops) == (shipped.sets, shipped.crops)
    assert paper.training != shipped.training


def test_a_recipe_reads_the_same_as_notepad_saves_it(tmp_path):
    (tmp_path / "r.toml").write_text((RECIPES / "thin.toml").read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_recipe(tmp_path / "r.toml") == read_recipe(RECIPES / "thin.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[training]\nstepz = 3", "training.stepz"),
        ("[training]\nsteps = 0", "training.steps"),
        ("[training]\ncrop_px = [100]", "multiple of 16"),
        ('[network]\nkind = "chibuta"\n[training]\ncrop_px = [112]', "multiples of 32"),
        ('[network]\nkind = "chibuta"\n[training]\ncrop_px = [128]', "only the lite network takes a second look"),
        ("film = thin", "line 2"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(f"extends = '{RECIPES / 'thin.toml'}'\n{text}")
    with pytest.raises(RecipeError, match=message):
        read_recipe(tmp_path / "r.toml")


def test_a_recipe_cannot_extend_itself(tmp_path):
    (tmp_path / "r.toml").write_text("extends = 'r.toml'")
    with pytest.raises(RecipeError, match="extends itself"):
        read_recipe(tmp_path / "r.toml")
