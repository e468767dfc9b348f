"""Second opinions in the records: the file, the answers, the signature, blind reads and backups."""

import base64
import re

import cv2
import numpy as np
import pytest

from registers import enter, negative, store_field
from smearbox.exam.opinions import Call
from smearbox.exam.terms import Film
from smearbox.records.audit import latest_events
from smearbox.reports.opinion.answers import read_answers
from smearbox.translations import LANGUAGES
from staff import restore, signed_in, upload_backup
from stations import running

CODE, PAGE, BACKUP = "ZX-0471", "/slides/1/opinions", "/administration/backup/download"


@pytest.fixture(autouse=True)
def slide(box):
    store_field(box.database, box.pictures, enter(box.database, CODE), "unsure", "rejected", None)


def ask(visitor, suspects=(1, 2), slide=1, question=""):
    page = visitor.post(f"/slides/{slide}/opinions/ask", suspects=list(suspects), question=question)
    return re.search(r"opinions/(\w+)\.html", page.text)[1]


def answer(key, *calls, more="Name: Dr Mensah"):
    lines = (f"{number}: {call}" for number, call in enumerate(calls, start=1))
    return "\n".join([f"SMEARBOX {key}", *lines, more, f"END {key}"])


def experts(box):
    return [each.opinion.expert for asked in box.station.opinions.requests(1) for each in asked.opinions]


def change(box, statement):
    with box.database.write() as connection:
        connection.execute(statement)


def sign(visitor, **result):
    body = {"method": "eye", "despite": ["suspects-undecided"], **result}
    return visitor.client.post("/api/examinations/1/results", json=body, headers={"X-CSRFToken": visitor.token})


def jpegs(file):
    return [base64.b64decode(each) for each in re.findall(r"base64,(.*?)\"", file.text)]


def test_the_file_holds_nothing_of_the_patient_and_fetches_nothing(box, ama):
    change(box, "UPDATE fields SET source = 'IMG_Abena.jpg'")
    key = ask(ama, question="Is <b>1</b> a ring?")
    file = ama.get(f"{PAGE}/{key}.html")
    text = re.sub(r"base64,.*?\"", "", file.text)
    assert file.headers["Content-Disposition"] == f"attachment; filename=second-opinion-{key}.html"
    assert not re.search(rf"{CODE}|Abena|Ama\b|SB-|2026|http:|https:|url\(", text)
    assert set(re.findall(r'(?:src|href)="(#|data:|.)', text)) == {"#", "data:"}
    assert "Is &lt;b&gt;1&lt;/b&gt; a ring?" in text
    # After the JFIF header come the tables at once, and so no EXIF, profile or comment.
    assert [jpeg[20:22] for jpeg in jpegs(file)] == [b"\xff\xdb"] * 3


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_box_understands_every_choice_of_a_file_whose_saving_changed_nothing(box, ama, language):
    def records():
        with box.database.read() as connection:
            return list(connection.iterdump())

    ama.post("/language", language=language)
    key, before = ask(ama), records()
    file = ama.get(f"{PAGE}/{key}.html").text
    assert (records(), f'lang="{language}"' in file) == (before, True)
    name, end = (re.search(f'data-{part}="(.*?)"', file)[1] for part in ("name", "end"))
    lines = re.findall(r'value="(1: .*?)"', file)
    read = [read_answers(f"SMEARBOX {key}\n{line}\n{name}: Awa\n{end} {key}")[0][1] for line in lines]
    assert [(each.expert, *each.calls) for each in read] == [("Awa", call) for call in Call]


def test_a_question_with_the_patients_code_or_a_wrong_choice_is_refused(box, ama):
    store_field(box.database, box.pictures, enter(box.database, "P-2"), None)
    for form, cause in [
        ({"suspects": 1, "question": "Is zx 471's first a ring?"}, "holds the patient"),
        ({}, "from 1 to 12"),
        ({"suspects": list(range(1, 14))}, "from 1 to 12"),
        ({"suspects": 4}, "no picture any more"),
    ]:
        page = ama.post(f"{PAGE}/ask", **form)
        assert re.search(f'class="error".*{cause}', page.text)
    assert box.station.opinions.requests(1) == []


@pytest.mark.parametrize("um_per_px", [0.1, 0.23])
def test_a_disc_of_5_um_is_as_wide_as_the_bar_says_in_each_plane_and_in_the_field(box, ama, um_per_px):
    for left_um in (0, 6):
        y, x = (np.mgrid[:900, :2000] + 0.5) * um_per_px
        picture = np.where(np.hypot(x + left_um - 50, y - 40) < 2.5, 0, 255).astype(np.uint8)[..., None].repeat(3, 2)
        disc = {"x": 47.5 / um_per_px, "y": 37.5 / um_per_px, "width": 5 / um_per_px, "height": 5 / um_per_px}
        store_field(box.database, box.pictures, 1, *[disc] * (not left_um), picture=picture, um_per_px=um_per_px)
    change(box, "UPDATE fields SET plane_x_um = 6, plane_y_um = 0 WHERE id = 3")
    file = ama.get(f"{PAGE}/{(key := ask(ama, [4]))}.html")
    bars = re.findall(r'width: ([\d.]+)%"><span>(\d+) µm', file.text)
    assert len(bars) == 3
    for index, (jpeg, (percent, um)) in enumerate(zip(jpegs(file), bars, strict=True)):
        dark = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE) < 128
        px_per_um = dark.shape[1] * float(percent) / 100 / int(um)
        assert 2 * np.sqrt(dark.sum() / np.pi) / px_per_um == pytest.approx(5, rel=0.02)
        assert index == 2 or np.argwhere(dark).mean(0) == pytest.approx(119.5, abs=0.7)
    change(box, "UPDATE fields SET wrong_scale = 0.4 WHERE id = 3")
    assert "µm" not in ama.get(f"{PAGE}/{key}.html").text


def test_the_file_of_twelve_grainy_fields_stays_small(box, ama):
    picture = np.random.default_rng(1).normal(170, 12, (900, 1200, 3)).astype(np.uint8)
    for _ in range(12):
        store_field(box.database, box.pictures, 1, {"x": 400, "y": 400}, picture=picture, um_per_px=0.1)
    file = ama.get(f"{PAGE}/{ask(ama, range(4, 16))}.html")
    assert (len(jpegs(file)), len(file.data) < 1_500_000) == (24, True)


def test_doing_anything_twice_does_no_harm_and_two_experts_stand_side_by_side(box, ama):
    key = ask(ama)
    assert ask(ama, [2, 1]) == key
    first, second = answer(key, "ring", "no"), answer(key, "no", "no", more="Name: <i>Awa\nNote: <script>%(x)s {{ 1 }}")
    assert "The answer is saved" in ama.post(PAGE, answer=first).text
    assert "here already" in ama.post(PAGE, answer=f"Fwd: {first.upper()}").text
    ama.post(PAGE, answer=f"{second}\n{first}")
    assert experts(box) == ["Dr Mensah", "<i>Awa"]
    for path in (PAGE, "/examinations/1", "/examinations/1/sign"):
        page = ama.get(path).text
        assert all(text in page for text in ("Dr Mensah", "&lt;i&gt;Awa", "&lt;script&gt;%(x)s {{ 1 }}")), path
    trail = [(event.action, event.detail) for event in latest_events(box.database, limit=3)]
    assert trail == [("Pasted a second opinion", "1")] * 2 + [("Asked for a second opinion", "1")]
    assert [each.suspect.verdict for each in box.station.review.sights(1).by_id.values()] == [
        "unsure",
        "rejected",
        None,
    ]


def test_an_answer_that_is_not_this_slides_is_refused_with_its_cause(box, ama):
    store_field(box.database, box.pictures, 1, None, film=Film.THIN)
    store_field(box.database, box.pictures, enter(box.database, "P-2"), None)
    own = ask(ama)
    for text, cause in [
        (answer(ask(ama, [4], slide=2), "no"), "other film"),
        (answer(own, "no", "no") + "\n" + answer(ask(ama, [5], slide=3), "no"), "examination No. 2"),
        (answer("KQTBXMRD", "no", "no"), "another box"),
        (answer(own, "no"), "damaged"),
        (answer(own, "no", "no", more="Name:"), "has no name"),
    ]:
        page = ama.post(PAGE, answer=text)
        assert (page.status_code, cause in page.text, text in page.text, experts(box)) == (422, True, True, [])
    ama.post(PAGE, answer=text, expert="Awa")
    assert experts(box) == ["Awa"]
    assert ama.get(f"/slides/3/opinions/{own}.html").status_code == 404


def test_an_opinion_follows_a_clearer_sight_and_outlasts_an_undone_field(box, ama):
    change(box, "UPDATE suspects SET object_key = id")
    key = ask(ama)
    store_field(box.database, box.pictures, 1, {"object_key": 1, "score": 0.99})
    ama.post(PAGE, answer=answer(key, "ring", "no"))
    assert box.station.opinions.requests(1)[0].opinions[0].call_on(4) == "ring"
    change(box, "DELETE FROM fields")
    assert "Save the file" not in ama.get(PAGE).text
    assert all("Picture not kept" in ama.get(path).text for path in (PAGE, f"{PAGE}/{key}.html"))
    assert "second opinion differs" in sign(ama, outcome="negative").text


FALCIPARUM = {"outcome": "positive", "species": ["falciparum"]}


@pytest.mark.parametrize(
    ("calls", "species", "result", "differs"),
    [
        (("ring", "no"), "", {"outcome": "negative"}, True),
        (("unsure", "no"), "", {"outcome": "negative"}, False),
        (("ring", "no"), "falciparum", FALCIPARUM, False),
        (("ring", "no"), "vivax", FALCIPARUM, True),
        (("ring", "gametocyte"), "", FALCIPARUM, True),
        (("ring", "gametocyte"), "", FALCIPARUM | {"gametocytes": "seen"}, False),
        (("no", "no"), "", FALCIPARUM, True),
    ],
)
def test_a_result_that_differs_from_an_expert_is_queried_and_the_reader_decides(
    box, ama, calls, species, result, differs
):
    verdict = "confirmed" if result["outcome"] == "positive" else "rejected"
    change(box, f"UPDATE suspects SET verdict = '{verdict}' WHERE id = 1")
    ama.post(PAGE, answer=answer(ask(ama), *calls, more=f"{species} Name: Awa"))
    others = ["suspects-undecided", "no-density"]
    assert sign(ama, **result, despite=others).status_code == (422 if differs else 201)
    assert not differs or sign(ama, **result, despite=[*others, "expert-differs"]).status_code == 201


def test_a_parasite_that_an_expert_finds_after_the_signature_is_pointed_out(ama):
    key = ask(ama)
    assert sign(ama, outcome="negative").status_code == 201
    warning = "differs from the signed result"
    assert warning not in ama.get("/examinations/1").text
    assert warning in ama.post(PAGE, answer=answer(key, "ring", "no")).text
    assert warning in ama.get("/examinations/1").text


def test_a_result_that_an_expert_contradicts_is_listed_until_somebody_signs_again(box, ama):
    def listed():
        return ["An expert differs" in kofi.get(path).text for path in ("/start", "/register")]

    kofi, key = signed_in(box, "Kofi"), ask(ama)
    sign(ama, outcome="negative")
    ama.post(PAGE, answer=answer(key, "no", "no", more="Name: Awa"))
    assert listed() == [False, False]
    ama.post(PAGE, answer=answer(key, "ring", "no"))
    ama.post("/examinations/1/patient", patient_code="ZX-0417", amendment="A slip of the pen")
    assert (listed(), "ZX-0417" in kofi.get("/start").text) == ([True, True], True)
    assert ama.get("/api/examinations/1").json["disputed"]
    again = {"outcome": "negative", "amendment": "A platelet", "despite": ["suspects-undecided", "expert-differs"]}
    assert sign(ama, replaces=2, **again).status_code == 201
    ama.post(PAGE, answer=answer(key, "ring", "no") + "\n" + answer(key, "no", "no", more="Name: Yaw"))
    assert listed() == [False, False]


def test_of_one_experts_two_answers_the_first_is_marked_and_still_counts(ama):
    key = ask(ama)
    for calls, name in [(("ring", "no"), "Dr K"), (("no", "no"), "Awa"), (("no", "no"), "DR K")]:
        ama.post(PAGE, answer=answer(key, *calls, more=f"Name: {name}"))
    for path in (PAGE, "/examinations/1/sign", "/slides/1/review"):
        assert set(re.findall(r"<bdi>(.*?)</bdi>", ama.get(path).text)) == {"Dr K (pasted earlier)", "Awa", "DR K"}
    assert "second opinion differs" in sign(ama, outcome="negative").text


def test_a_blind_reader_learns_nothing_and_who_pasted_an_answer_is_not_blind(box, ama):
    store_field(box.database, box.pictures, enter(box.database, "P-2", negative()), "rejected")
    kofi, yaw = signed_in(box, "Kofi"), signed_in(box, "Yaw")
    text = answer(key := ask(ama, [4], slide=2), "ring")
    yaw.post("/slides/2/opinions", answer=text)
    ama.post("/quality/draw", month="2026-03")
    for path in ("", "/ask", f"/{key}.html"):
        assert [each.get(f"/slides/2/opinions{path}").status_code for each in (kofi, yaw)] == [403, 200]
    assert "for another slide. Nothing" in kofi.post(PAGE, answer=text).text
    assert "second opinion" not in kofi.get("/administration/audit").text
    for path in ("/start", "/register"):
        assert ["An expert differs" in each.get(path).text for each in (kofi, yaw)] == [False, True]


def test_opinions_go_to_a_spare_with_a_backup_and_an_older_backup_says_what_it_loses(box, ama, tmp_path):
    key, older = ask(ama), ama.post(BACKUP).data
    assert CODE not in upload_backup(ama, older).text
    ama.post(PAGE, answer=answer(key, "ring", "no"))
    assert CODE in upload_backup(ama, older).text
    with running(tmp_path / "spare", demo=False) as spare:
        store_field(spare.database, spare.pictures, enter(spare.database, "S-1"), None)
        restore(signed_in(spare), ama.post(BACKUP).data)
        with spare.database.read() as connection:
            (slide_id,) = connection.execute("SELECT id FROM slides").fetchone()
        signed_in(spare).post(f"/slides/{slide_id}/opinions", answer=answer(key, "no", "no", more="Name: Awa"))
        (asked,) = spare.station.opinions.requests(slide_id)
        unsure = min(spare.station.review.sights(slide_id).by_id)
        assert (unsure > 1, [each.call_on(unsure) for each in asked.opinions]) == (True, ["ring", "no"])
