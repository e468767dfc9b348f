import re
from pathlib import Path

import pytest

from smearbox import web
from stations import running


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    with running(tmp_path_factory.mktemp("data")) as box:
        yield box


def started(box, **typed):
    parks = box.slide["id"] if box.slide else ""
    answer = box.client.post("/start", data={"patient_code": "P-1", "another": "y", "parks": parks} | typed)
    assert answer.status_code == 302, answer.text
    return box.get(answer.location.removesuffix("/sign"))


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("age_years", "2,5", 2.5),
        ("age_years", " 0.25 ", 0.25),
        ("age_years", ",5", 0.5),
        ("age_years", "0", 0),
        ("white_cells_per_ul", "8,000", 8000),
        ("white_cells_per_ul", "8.000", 8000),
        ("red_cells_per_ul", "2\N{NARROW NO-BREAK SPACE}500\N{NARROW NO-BREAK SPACE}000", 2_500_000),
        ("patient_code", "  Zoé   12 ", "Zoé 12"),
    ],
)
def test_a_form_takes_what_people_type(box, name, typed, value):
    assert started(box, **{name: typed})[name] == value


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("patient_code", "  "),
        ("patient_code", "x" * 41),
        ("patient_code", "a\0b"),
        ("age_years", "-1"),
        ("age_years", "nan"),
        ("age_years", "6 months"),
        ("white_cells_per_ul", "8,5"),
        ("red_cells_per_ul", "4.5"),
        ("sex", "other"),
    ],
)
def test_bad_input_is_refused_beside_its_field_and_the_rest_is_kept(box, name, typed):
    before = box.get("/examinations")
    answer = box.client.post("/start", data={"patient_code": "KEPT", "age_years": "7,5", name: typed})
    assert answer.status_code == 422
    assert answer.text.count('class="error"') == 1
    assert f'id="{name}-error"' in answer.text
    assert 'value="KEPT"' in answer.text or 'value="7,5"' in answer.text
    assert box.get("/examinations") == before


def test_a_patient_code_stays_text_on_every_page(box):
    slide = box.start('<b>"=1+1')
    field = box.press(slide)["last"]["field"]
    case = f"/examinations/{slide['serial']}"
    for path in (
        "/",
        "/start",
        case,
        f"{case}/sign",
        f"{case}/patient",
        f"/slides/{slide['id']}/review",
        f"/fields/{field}",
    ):
        page = box.client.get(path).text
        assert "&lt;b&gt;" in page
        assert "<b>" not in page


def test_a_dense_thin_film_raises_the_alert(box):
    case = started(box, patient_code="DENSE")
    box.sign(case, outcome="positive", species=["falciparum"], film="thin", hand_parasites=110, hand_cells=1000)
    page = box.client.get(f"/examinations/{case['serial']}").text
    assert "11.0% of red cells" in page
    assert "10% or more of the red cells are infected" in page


def test_no_form_lets_a_browser_put_old_answers_back():
    """After Back they would lie over a fresh page, and pass for answers to what it shows."""
    templates = (Path(web.__file__).parent / "templates").rglob("*.html")
    forms = [(path.name, tag) for path in templates for tag in re.findall(r"<form\b[^>]*>", path.read_text())]
    assert forms
    assert [name for name, tag in forms if 'autocomplete="off"' not in tag] == []
