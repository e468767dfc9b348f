import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from smearbox.exam.terms import STANDARD_FIELD_MM2, Film
from smearbox.vision.bundle import CARD_FILE, MAX_BUNDLE_BYTES, NETWORK_FILE, BundleError, load_bundle, shipped_path
from smearbox.vision.detector import Detector

SHIPPED = load_bundle(shipped_path(Film.THIN))
CARD = json.loads(SHIPPED.card.model_dump_json())


def pack(path, card=CARD, parts=None):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(CARD_FILE, json.dumps(card))
        for name, part in {**SHIPPED.parts, **(parts or {})}.items():
            if part is not None:
                archive.writestr(name, part)
    return path


@pytest.mark.parametrize("film", Film)
def test_a_shipped_bundle_is_small_and_within_the_budget(film):
    card = load_bundle(shipped_path(film)).card
    assert card.film is film
    assert shipped_path(film).stat().st_size < 5_000_000
    area_mm2 = 100 * STANDARD_FIELD_MM2
    looks = card.performance.false_per_mm2_at(0) * area_mm2 * card.second_look.multiply_adds
    assert card.multiply_adds_per_px * area_mm2 * 1e6 / card.um_per_px**2 + looks <= 70e9


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"parts": {NETWORK_FILE: None}}, "it has no model.tflite"),
        ({"parts": {NETWORK_FILE: b"not a network"}}, "cannot be run"),
        ({"parts": {NETWORK_FILE: bytes(MAX_BUNDLE_BYTES + 1)}}, "unpacks to more than"),
        ({"card": CARD | {"format": 4}}, "model.json.format"),
        ({"card": CARD | {"cell_thresholds": {}}}, "needs a threshold"),
        ({"card": CARD | {"stages": []}}, "does not have the outputs"),
    ],
)
def test_a_broken_bundle_is_refused_with_its_cause(tmp_path, parts, message):
    with pytest.raises(BundleError, match=message):
        Detector(load_bundle(pack(tmp_path / "model.zip", **parts)))


@given(st.integers(-400, 400) | st.integers(0, 100_000), st.binary(min_size=1, max_size=4), st.booleans())
def test_a_damaged_file_is_refused_or_reads_the_same(tmp_path_factory, place, junk, cut):
    content = shipped_path(Film.THIN).read_bytes()
    place %= len(content)
    path = tmp_path_factory.getbasetemp() / "damaged.zip"
    path.write_bytes(content[:place] + junk + (b"" if cut else content[place + len(junk) :]))
    try:
        bundle = load_bundle(path)
    except BundleError as error:
        assert "damaged.zip" in str(error)
    else:
        assert (bundle.card, bundle.parts) == (SHIPPED.card, SHIPPED.parts)
