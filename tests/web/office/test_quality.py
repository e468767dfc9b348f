import io
import re
from dataclasses import replace

import pytest

from registers import amend, enter, negative, positive, store_field
from smearbox.exam.competence import Score, Skill
from smearbox.exam.findings import Finding
from smearbox.exam.result import Species
from smearbox.records.blinding import RECORD_KINDS
from smearbox.records.examinations import Purpose
from smearbox.records.totals import Month
from staff import every_route, restore, signed_in
from stations import running, wait_for

SAMPLE, DRAW = "/quality?month=2026-03", "/quality/draw?month=2026-03"
PANEL = "Slide;Result;Species;Density\nA;Negative;;\nB;Positive;Pf + Po;31 400\n"
BACKUP = "/administration/backup/download"


@pytest.fixture
def kofi(box):
    return signed_in(box, "Kofi", administrator=False)


def open_round(ama, sheet=PANEL):
    return ama.post("/administration/rounds", name="March", sheet=(io.BytesIO(sheet.encode()), "panel.csv"))


def api(visitor, path, **body):
    return visitor.client.post(f"/api{path}", json=body, headers={"X-CSRFToken": visitor.token})


def detection(box, reader):
    standing = box.station.quality.report(Month(2026, 3), reader="Ama").readers.get(reader)
    return standing and standing.grade.scores[Skill.DETECTION]


def telltale(box, code, **patient):
    """Examination 1, with slide, field and suspect 1. Its 12,840/uL and its reason are on no page by chance."""
    signed = positive(321, box_finding=Finding.POSITIVE, box_per_ul=12840)
    serial = enter(box.database, code, signed, **patient)
    store_field(box.database, box.pictures, serial, "confirmed")
    amend(box.database, serial, replace(signed, amendment="Telltale"))
    box.station.staff.audit("Ama", "Marked a parasite", str(serial))
    return serial


def leaks(box, visitor):
    """The addresses at which the visitor is shown examination 1's result or pictures."""
    found = set()
    paths = [path for _, method, path in every_route(box.app) if method == "GET" and "backup" not in path]
    for path in (*paths, SAMPLE, "/reports/1/parasite-0.jpg", "/reports/month.json?month=2026-03"):
        answer = visitor.get(path)
        shows = re.search("/1|training", path) and answer.data.startswith((b"%PDF", b"PK", b"\xff\xd8"))
        if shows or re.search(rb"12,?840|Telltale|Marked a parasite|\"confirmed\"", answer.data):
            found.add(path)
    return found


def test_a_second_read_is_by_another_reader_and_final(box, ama, kofi):
    missed = enter(box.database, "P-1", negative())
    weak = enter(box.database, "P-2", positive(11), white_cells_per_ul=8000)
    blind = kofi.post(DRAW).text
    assert "P-2" in blind
    assert not any(word in blind for word in ("Positive", "Negative", "440/"))

    assert "Another reader must" in ama.post(f"/quality/second-reads/{weak}", outcome="negative").text
    assert 'id="cells-error"' in kofi.post(f"/quality/second-reads/{weak}", outcome="positive", parasites="25").text
    queried = kofi.post(f"/quality/second-reads/{weak}", outcome="positive", parasites="200", cells="2").text
    assert re.findall(r'name="despite" value="(.+?)"', queried) == ["few-cells", "very-dense"]
    kofi.post(f"/quality/second-reads/{weak}", outcome="positive", species="falciparum", parasites="25", cells="500")
    page = kofi.post(f"/quality/second-reads/{missed}", outcome="positive").text
    assert all(words in page for words in ("falciparum, 440/µL", "falciparum, 400/µL", "✓ Agree", "✗ Disagree"))
    assert "already" in kofi.post(f"/quality/second-reads/{missed}", outcome="negative").text

    box.clock.time = box.clock.time.replace(year=2026, month=4, day=2)
    assert "1 of 2 (50%)" in kofi.get("/quality/agreement").text


def test_other_species_do_not_agree_a_negative_needs_no_count_and_an_invalid_one_is_listed(box, ama, kofi):
    for code, signed in (("P-1", positive()), ("P-2", negative()), ("P-3", negative()), ("LOST", negative())):
        enter(box.database, code, signed)
    kofi.post(DRAW)
    kofi.post("/quality/second-reads/1", outcome="positive", species="vivax")
    kofi.post("/quality/second-reads/2", outcome="negative", parasites="0", cells="500")
    kofi.post("/quality/second-reads/3", outcome="negative")
    page = kofi.post("/quality/second-reads/4", outcome="invalid").text
    assert [page.count(words) for words in ("Species differ", "✓ Agree", "<dd>Invalid</dd>")] == [1, 2, 1]
    box.clock.time = box.clock.time.replace(year=2026, month=4, day=2)
    assert "LOST" in kofi.get("/quality/agreement").text.split("marked invalid")[1]


def test_no_address_shows_a_result_that_awaits_its_second_read(box, ama):
    telltale(box, "P-1")
    esi = signed_in(box, "Esi")
    shown = leaks(box, esi)
    assert shown >= {
        *("/register", "/reports/register.csv", "/examinations/1", "/reports/1.pdf", "/reports/1"),
        *("/api/examinations/1", "/api/fields/1.jpg", "/api/suspects/1.jpg", "/reports/training-thick.zip"),
        "/administration/audit",
    }
    esi.post(DRAW)
    assert leaks(box, esi) == set()
    assert esi.get("/api/examinations/1").json["code"] == "blind"
    assert esi.post("/examinations/1/sign", outcome="negative").status_code == 403
    assert ",P-1,,,diagnosis,,hidden," in esi.get("/reports/register.csv").text
    assert leaks(box, ama) == shown

    esi.post("/quality/second-reads/1", outcome="negative")
    assert leaks(box, esi) >= shown


def test_every_route_that_names_a_record_is_seen_by_the_guard(box):
    """A new kind of argument must be added to the guard, or here if it shows nothing of an examination."""
    unrelated = {"drawn", "round_id", "number", "film", "filename", "bulk", "key", "name", "position"}
    assert {name for rule in box.app.url_map.iter_rules() for name in rule.arguments} - unrelated <= RECORD_KINDS


def test_whoever_chooses_to_see_the_result_may_not_re_read_it(box, ama, kofi):
    telltale(box, "P-1")
    kofi.post(DRAW)
    assert "Show the result" in kofi.get("/examinations/1").text
    assert "12,840" in kofi.post("/quality/give-up", serial=1).text
    assert "Another reader must" in kofi.post("/quality/second-reads/1", outcome="positive").text
    assert "Gave up a second read" in ama.get("/administration/audit").text


def test_who_decided_or_amended_may_not_re_read_but_who_only_corrected_the_patient_may(box, ama, kofi):
    decided, amended, corrected = (enter(box.database, code, negative()) for code in "abc")
    store_field(box.database, box.pictures, decided, {"verdict": "rejected", "reader": "Kofi"})
    amend(box.database, amended, negative("Kofi", amendment="Wrong film"))
    amend(box.database, amended, negative("Ama", amendment="No, right"))
    kofi.post(
        f"/examinations/{corrected}/patient", patient_code="c2", purpose="diagnosis", amendment="Typo", replaces=1
    )
    page = kofi.post(DRAW).text
    assert (re.findall(r"second-reads/(\d+)", page), "c2" in page) == ([str(corrected)], True)
    assert "second-reads/" not in ama.get(SAMPLE).text


def test_a_rounds_answers_and_other_readers_results_are_hidden_until_it_is_closed(box, ama, kofi):
    assert "The round is open" in open_round(ama).text
    telltale(box, "B", purpose=Purpose.CONTROL)
    for path in (path for _, method, path in every_route(box.app) if method == "GET" and "backup" not in path):
        assert not re.search(rb"31,?400|falciparum, P. ovale", ama.get(path).data), path
    assert leaks(box, kofi) == set()
    kofi.post("/quality/give-up", serial=1)
    assert kofi.get("/examinations/1").status_code == 403
    assert "is taken" in ama.post("/administration/controls", code="b", outcome="negative").text
    assert "is taken" in open_round(ama).text

    assert kofi.post("/administration/rounds/1/close").status_code == 403
    box.clock.time = box.clock.time.replace(year=2026, month=4, day=2)
    grades = ama.post("/administration/rounds/1/close").text
    assert all(words in grades for words in ("0.5 of 1 (50%)", "P. falciparum, P. ovale, 31,400/µL", "Too few slides"))
    assert kofi.get("/examinations/1").status_code == 200


@pytest.mark.parametrize(
    ("sheet", "words"),
    [
        ("code,result\nA,neg\nB,perhaps", "Row 3: “perhaps” is not a result"),
        ("code,result\nA,neg\na,pos", "two different answers"),
        ("code,result,dens\nA,pos,400", "“dens” is not known"),
        ("code\nA", "no column headed result"),
    ],
)
def test_a_wrong_sheet_opens_no_round(ama, sheet, words):
    page = open_round(ama, sheet).text
    assert (words in page, "Open round" in page) == (True, False)


def test_a_withdrawn_round_can_be_opened_again(ama):
    open_round(ama)
    assert "Open round" not in ama.post("/administration/rounds/1/withdraw").text
    assert "The round is open" in open_round(ama).text


def test_a_control_slide_is_compared_with_what_the_administrator_knows(box, ama):
    box.clock.time = box.clock.time.replace(year=2026, month=4, day=2)
    ama.post("/administration/controls", code="QC-1", outcome="positive", species="vivax", per_ul="1,000")
    assert "QC-1" not in ama.get("/quality/controls").text
    enter(box.database, "QC-1", positive(10, species=(Species.VIVAX,)), purpose=Purpose.CONTROL)
    page = ama.get("/quality/controls").text
    assert all(words in page for words in ("vivax, 1,000/µL", "vivax, 400/µL", "Counts differ"))
    assert "QC-1" not in ama.post("/administration/controls/remove", code="QC-1").text
    assert "QC-1" in ama.get("/quality/grades").text


def test_a_samples_results_stay_hidden_while_they_would_tell_the_last_ones(box, ama, kofi):
    telltale(box, "P-1")
    enter(box.database, "P-2", negative())
    kofi.post(DRAW)
    page = kofi.post("/quality/second-reads/1", outcome="negative").text
    assert not re.search("Positive|Negative|Disagree", page)
    assert leaks(box, kofi) == set()
    assert ["0 of 1" in each.get("/quality/agreement").text for each in (kofi, ama)] == [False, True]
    assert "✗ Disagree" in ama.get(SAMPLE).text
    assert "12,840" in kofi.post("/quality/give-up", serial=1).text
    assert "✓ Agree" in kofi.post("/quality/second-reads/2", outcome="negative").text


def test_a_controls_answer_and_readings_are_hidden_from_a_reader_until_their_own_first_reading(box, ama, kofi):
    ama.post("/administration/controls", code="QC-1", outcome="positive", per_ul="31400")
    telltale(box, "QC-1", purpose=Purpose.CONTROL)
    pages = ("/quality/controls", "/quality/grades")
    assert (leaks(box, kofi), ["31,400" in kofi.get(page).text for page in pages]) == (set(), [False, False])
    enter(box.database, "qc 1", negative("Kofi"), purpose=Purpose.CONTROL)
    assert ["31,400" in kofi.get(page).text for page in pages] == [True, True]
    assert kofi.get("/examinations/1").status_code == 200


def test_the_code_of_a_known_slide_is_never_a_patients(box, ama):
    earlier = enter(box.database, "A", negative())
    open_round(ama)
    ama.post("/administration/controls", code="QC-1", outcome="negative")
    refused = ama.post("/start", patient_code="qc 01")
    assert (refused.status_code, "QC-1 is a control slide" in refused.text) == (422, True)
    assert api(ama, "/examinations", patient_code="b", purpose="follow-up").status_code == 422
    serial = api(ama, "/examinations", patient_code="b", purpose="control").json["serial"]
    assert "B is a control slide" in ama.post(f"/examinations/{serial}/patient", patient_code="b").text
    details = {"patient_code": "A", "purpose": "diagnosis", "age_years": 9, "amendment": "Age"}
    assert (serial, ama.post(f"/examinations/{earlier}/patient", **details).status_code) == (2, 200)


def test_an_open_code_is_known_however_it_is_typed(box, ama):
    enter(box.database, "ÉLO-015")
    enter(box.database, "12/26")
    assert "ÉLO-015 is open already" in ama.post("/start", patient_code="elo 15").text
    assert "open already" not in ama.post("/start", patient_code="1/226").text


def test_readers_of_a_round_see_nothing_of_each_others_unsigned_and_pending_slides(box, ama, kofi):
    open_round(ama)
    slide = api(ama, "/examinations", patient_code="B", purpose="control", film="thick").json["slides"][0]
    api(ama, f"/slides/{slide['id']}/identify")
    assert api(ama, f"/slides/{slide['id']}/press").json["slide"]["fields"] == 1
    wait_for(lambda: ama.get("/api/live.jpg").status_code == 200)
    assert kofi.get("/api/live.jpg").status_code == 204
    assert kofi.get(f"/api/slides/{slide['id']}/map.png").status_code == 403
    store_field(box.database, box.pictures, 1, "confirmed")
    pending = replace(positive(321), result=replace(positive().result, count_pending=True))
    for signed in (None, pending):
        if signed:
            amend(box.database, 1, signed)
        assert leaks(box, kofi) == set()
        assert (kofi.get("/api/bench").json["slide"], kofi.get("/api/examinations").json["examinations"]) == (None, [])
        assert not re.search("Suspects|Count pending|Not signed", kofi.get("/").text)
        assert api(kofi, "/decisions", suspects=[1], verdict="unsure").json["code"] == "blind"

    own = kofi.post("/start", patient_code="B", purpose="control", film="thick", parks=slide["id"])
    assert (own.status_code, kofi.get("/api/bench").json["slide"]["serial"]) == (200, 2)
    ama.post("/administration/rounds/1/withdraw")
    assert kofi.get("/examinations/1").status_code == 403


def test_whoever_takes_a_backup_is_warned_and_reads_nothing_in_it_blind(box, ama):
    esi = signed_in(box, "Esi")
    assert "you give up" not in esi.get("/administration/backup").text
    telltale(box, "P-1")
    esi.post(DRAW)
    open_round(ama)
    enter(box.database, "A", positive(reader="Esi"), purpose=Purpose.CONTROL)
    assert "you give up" in esi.get("/administration/backup").text
    esi.post(BACKUP)
    assert "Another reader must" in esi.post("/quality/second-reads/1", outcome="positive").text
    enter(box.database, "B", positive(reader="Esi"), purpose=Purpose.CONTROL)
    ama.post("/administration/rounds/1/close")
    assert detection(box, "Esi") == Score(0, 1, 1)


@pytest.mark.parametrize("drawn_first", [True, False])
def test_a_restore_makes_nobody_blind_again(box, ama, kofi, drawn_first):
    _given_up, re_read, amended, untouched = (enter(box.database, f"P-{each}", negative()) for each in range(4))
    ama.post("/administration/controls", code="QC-1", outcome="positive")
    open_round(ama)
    if drawn_first:
        kofi.post(DRAW)
    backup = ama.post(BACKUP).data
    kofi.post(DRAW)
    kofi.post("/quality/give-up", serial=1)
    kofi.post(f"/quality/second-reads/{re_read}", outcome="positive")
    amend(box.database, amended, negative("Kofi", amendment="Wrong film"))
    enter(box.database, "QC-1", negative("Kofi"), purpose=Purpose.CONTROL)
    ama.post("/administration/rounds/1/close")

    assert "The backup is restored" in restore(ama, backup).text
    assert re.findall(r"second-reads/(\d+)", kofi.get(SAMPLE).text) == [str(untouched)]
    assert "✗ Disagree" in ama.get(SAMPLE).text
    for code in ("QC-1", "B"):
        enter(box.database, code, positive(reader="Kofi"), purpose=Purpose.CONTROL)
    ama.post("/administration/rounds/1/close")
    assert detection(box, "Kofi") is None


def test_a_spare_unblinds_nobody_to_another_patient_of_the_same_serial_number(box, ama, tmp_path):
    with running(tmp_path / "spare", demo=False) as spare:
        restore(esi := signed_in(spare, "Esi"), ama.post(BACKUP).data)
        assert enter(spare.database, "FATIMA", negative("Kofi")) == enter(box.database, "GRACE", positive())
        ama.post(DRAW)
        restore(esi, ama.post(BACKUP).data)
        assert signed_in(spare, "Kofi", administrator=False).get("/examinations/1").status_code == 403


def test_a_spares_backup_makes_nobody_blind_again_on_the_first_box(box, ama, kofi, tmp_path):
    enter(box.database, "P-1", negative())
    kofi.post(DRAW)
    with running(tmp_path / "spare", demo=False) as spare:
        restore(on_spare := signed_in(spare), ama.post(BACKUP).data)
        kofi.post("/quality/second-reads/1", outcome="positive")
        restore(ama, on_spare.post(BACKUP).data)
    assert "✗ Disagree" in ama.get(SAMPLE).text
