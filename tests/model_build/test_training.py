import json
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from labelled_sets import UM_PER_PX, simulated_field
from smearbox.cli.bench_operators import inspect_operators
from smearbox.exam.terms import Film, Label
from smearbox.vision.bundle import NETWORK_FILE, TRUNK_FILE, load_bundle, shipped_path
from smearbox.vision.detector import Detector
from smearbox_train.datasets import read_dataset
from smearbox_train.recipe import read_recipe
from smearbox_train.scoring.figures import Ranking
from smearbox_train.scoring.outcomes import Examiner

pytestmark = pytest.mark.usefixtures("one_thread")

TRAINING = "steps = 400\nround_steps = 200\ncheap_optics = 0.2"
LOOK = "[second_look]\nside_px = 32\nwidths = [8, 16, 16]\nproposed_from = 0.02"
RECIPE = """
film = "thin"
um_per_px = 0.25

[network]
{network}

[training]
batch = 8
crop_px = [64]
{training}

{second_look}

[[sets]]
name = "simulated"
train = "thin/train.json"
val = "thin/val.json"
credit = "The simulator"
"""


def recipe(folder, training, network="widths = [16, 16, 24, 24]", second_look=""):
    path = folder / "recipe.toml"
    path.write_text(RECIPE.format(network=network, training=training, second_look=second_look))
    return path


def weights(folder):
    with np.load(folder / "weights.npz") as arrays:
        return np.concatenate([array.ravel() for array in arrays.values()])


@pytest.fixture(scope="module")
def trained(run, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    run("train", recipe(folder, TRAINING, second_look=LOOK), "--data", data, "--run", folder)
    return folder


@pytest.fixture(scope="module")
def bundle(run, data, trained):
    assert "simulated rbc AP: float" in run("quantize", trained, "--data", data)
    return load_bundle(trained / "model.zip")


def test_a_trained_and_quantized_model_counts_cells_in_the_boxs_detector(bundle):
    picture, objects = simulated_field(Film.THIN, seed=99)
    found = Detector(bundle).detect(picture, UM_PER_PX)
    cells = sum(label is Label.RBC for label, _, _ in objects)
    assert sum(detection.label is Label.RBC for detection in found) == pytest.approx(cells, rel=0.2)
    assert [source.credit for source in bundle.card.training_sets] == ["The simulator"]


def test_a_second_look_is_trained_from_nothing_beside_the_first_and_ranks_parasites_by_itself(bundle, data):
    alone = bundle.card.second_look.model_copy(update={"first_weight": 0})
    detector = Detector(replace(bundle, card=bundle.card.model_copy(update={"second_look": alone})))
    examiner = Examiner(read_dataset(data / "thin" / "val.json"), bundle.card)

    assert Ranking.of(examiner.examine(detector), Label.PARASITE).average_precision > 0.9
    assert set(detector.second_look.reference["species"]) == {b"", b"unnamed"}
    assert not any(inspect_operators(bundle.parts[name]).not_delegated for name in (NETWORK_FILE, TRUNK_FILE))


@pytest.mark.parametrize("name", ["thick/four-species", "thin/iml"])
def test_two_looks_beat_one(shared_data, name):
    dataset = read_dataset(shared_data / name / "val.json")
    detector = Detector(load_bundle(shipped_path(dataset.film)))
    examiner = Examiner(dataset, detector.bundle.card)
    one, two = (Ranking.of(examiner.examine(each), Label.PARASITE) for each in (detector.proposer, detector))
    assert two.average_precision > one.average_precision


@pytest.mark.parametrize("kind", ["lite", "chibuta"])
def test_folding_the_normalisation_away_changes_no_output(tmp_path, kind):
    from smearbox_train.networks import Networks, layout_for

    rng = np.random.default_rng(0)
    plan = read_recipe(recipe(tmp_path, "steps = 1", f'kind = "{kind}"', LOOK * (kind == "lite")))
    layout = layout_for(plan, rng.uniform(3, 12, (20, 2)).tolist())
    normalised, plain = Networks(plan, layout, normalised=True), Networks(plan, layout)
    for weight in (weight for model in normalised.models for weight in model.weights if len(weight.shape) == 1):
        weight.assign(rng.uniform(0.5, 1.5, weight.shape))
    plain.set_weights(normalised.weights())

    picture = rng.normal(size=(1, 64, 64, 3))
    for before, after in zip(normalised.models, plain.models, strict=True):
        for expected, found in zip(before(picture).values(), after(picture).values(), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-3 * np.abs(expected).max())


def test_a_run_stopped_after_a_round_ends_with_the_same_weights(run, data, trained, tmp_path):
    from smearbox_train.training.runs import Run

    def stop(_):
        raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        Run(tmp_path).train(read_recipe(trained / "recipe.toml"), data, stop)
    assert not np.array_equal(weights(tmp_path), weights(trained))

    assert "Resuming at step 200" in run("train", trained / "recipe.toml", "--data", data, "--run", tmp_path)
    assert np.array_equal(weights(tmp_path), weights(trained))


def test_a_run_is_not_resumed_with_another_recipe(run, data, trained, tmp_path):
    assert "another recipe" in run("train", recipe(tmp_path, "steps = 5"), "--data", data, "--run", trained, status=1)


def test_quantize_writes_nothing_when_it_costs_accuracy(run, data, trained, tmp_path, monkeypatch):
    from smearbox_train import export, quantizing

    # Ranges set on clear glass clip every cell.
    glass = [np.full((64, 64, 3), 224, np.uint8)]
    monkeypatch.setattr(quantizing, "to_int8", lambda model, _: export.to_int8(model, glass))

    assert "more than 0.02" in run("quantize", trained, "--data", data, "--out", tmp_path / "out.zip", status=1)
    assert not list(tmp_path.iterdir())


def test_chibutas_network_trains_and_loads_as_a_bundle(run, data, tmp_path):
    from smearbox_train.training.runs import Run

    path = recipe(tmp_path, "steps = 3", 'kind = "chibuta"')
    run("train", path, "--data", data, "--run", tmp_path)
    run("quantize", tmp_path, "--data", data)

    card = Detector(load_bundle(tmp_path / "model.zip")).bundle.card
    assert [(head.stride, len(head.anchors_um)) for head in card.heads] == [(8, 3), (16, 3), (32, 3)]
    assert Run(tmp_path).networks().proposer.count_params() == pytest.approx(206_000, rel=0.05)


def test_the_contrastive_loss_trains_the_backbone_and_adds_no_weights(run, data, tmp_path):
    results = []
    for weight in (0, 1):
        (folder := tmp_path / str(weight)).mkdir()
        path = recipe(folder, f"steps = 2\ncontrastive_weight = {weight}")
        path.write_text(path.read_text() + 'low_cost = "thin/train"\n')
        run("train", path, "--data", data, "--run", folder)
        results.append((weights(folder), json.loads((folder / "log.jsonl").read_text())["loss"]))

    (plain, plain_loss), (paired, paired_loss) = results
    assert plain.shape == paired.shape
    assert not np.array_equal(plain, paired)
    assert paired_loss > plain_loss


def test_contrastive_loss_is_low_only_where_twins_agree():
    from smearbox_train.training.losses import contrastive_loss

    regions = np.eye(4, dtype=np.float32)
    assert contrastive_loss(np.vstack([regions, regions])) < 0.01
    assert contrastive_loss(np.vstack([regions, regions[::-1]])) > 5


@pytest.mark.parametrize("film", Film)
def test_the_shipped_float_weights_are_the_shipped_bundles(film):
    from smearbox_train.weights import shipped_networks

    detector, networks = Detector(load_bundle(shipped_path(film))), shipped_networks(film)
    card, view = detector.bundle.card, detector.look(simulated_field(film, seed=1)[0], UM_PER_PX)
    floats = networks.finder().find(view, dict.fromkeys(card.classes, 0.05))

    gaps = [
        min(abs(f.score - found.score) for f in floats if np.hypot(*np.subtract(f.centre, found.centre)) < 15)
        for found in detector.find(view)
    ]
    assert np.median(gaps) < 0.025
    assert networks.multiply_adds_per_px() == card.multiply_adds_per_px
    assert networks.head() == detector.bundle.parts["head.f32"]
