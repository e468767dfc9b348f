"""Whatever a script sends, it gets a clear answer."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stations import running

NAMES = """patient_code film age_years sex purpose white_cells_per_ul outcome method species stages gametocytes x y
    hand_parasites hand_cells count_pending reason amendment replaces examined_at key field on suspects verdict
    was stage
"""
WORDS = "thick thin positive negative invalid eye confirmed rejected falciparum gametocyte 2026-03-01T08:00 1,5 =1+1"
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(WORDS.split())
VALUES = SCALARS | st.lists(SCALARS, max_size=3) | st.dictionaries(st.text(max_size=3), SCALARS, max_size=1)
SOUND = {
    "examinations": {"patient_code": "P-2", "film": "thick"},
    "results": {"outcome": "positive", "method": "eye", "species": ["vivax"], "count_pending": True},
    "decisions": {"suspects": [1], "verdict": "unsure"},
    "marks": {"x": 0.5, "y": 0.5},
    "slides": {"film": "thin"},
}
IDS = st.sampled_from([1, 1, 1, 2, 0, 999, 10**30])


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    with running(tmp_path_factory.mktemp("around") / "data") as box:
        box.press(box.start())
        yield box


def routes(box):
    ours = [rule for rule in box.app.url_map.iter_rules() if rule.endpoint.split(".")[0].endswith("_api")]
    return sorted((method, rule.rule) for rule in ours for method in rule.methods & {"GET", "POST"})


@settings(max_examples=200)
@given(data=st.data(), row=IDS, changes=st.dictionaries(st.sampled_from(NAMES.split()), VALUES, max_size=2))
def test_no_request_is_a_server_error_or_writes_outside_the_data_folder(box, data, row, changes):
    method, rule = data.draw(st.sampled_from(routes(box)))
    body = data.draw(st.just({"json": SOUND.get(rule.rsplit("/")[-1], {}) | changes}) | st.binary().map(_raw))
    answer = box.client.open(re.sub("<.*?>", str(row), rule), method=method, **body)
    answer.close()
    assert answer.status_code < 500
    if answer.status_code >= 400:
        assert answer.json["error"]
        assert answer.json["code"]
    assert [path.name for path in box.database.path.parents[1].iterdir()] == ["data"]


def _raw(content):
    return {"data": content}


@pytest.mark.parametrize("body", [b"[]", b"{", b"\xff", b"[" * 100_000, b'{"patient_code": "\\ud800"}', b'{"age": 3}'])
def test_a_body_that_is_no_form_is_refused_by_name(box, body):
    answer = box.client.post("/api/examinations", data=body)
    assert (answer.status_code, answer.json["code"]) == (422, "invalid")


def test_every_route_is_documented(box):
    manual = (Path(__file__).parents[3] / "docs" / "api.md").read_text(encoding="utf-8")
    documented = set(re.findall(r"`(GET|POST) (/api/[^`?]*)", re.sub(r"\{\w+\}", "N", manual)))
    assert {(method, re.sub("<.*?>", "N", rule)) for method, rule in routes(box)} <= documented
