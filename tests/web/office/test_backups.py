import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import datetime, timedelta
from http.client import HTTPConnection

import numpy as np
import pytest
from werkzeug.wsgi import ClosingIterator

from registers import amend, contents, enter, negative, positive, store_field
from smearbox.records.audit import latest_events
from smearbox.records.backups.writing import last_backup_at
from smearbox.web.office.backups import PIECE_BYTES
from staff import PIN, Visitor, add_account, hidden_fields, restore, signed_in, upload_backup
from stations import running

PAGE = "/administration/backup"
FULL, SMALL = f"{PAGE}/download", f"{PAGE}/download?pictures=few"
KEPT = f"{PAGE}/kept"


@pytest.fixture
def spare(tmp_path):
    with running(tmp_path / "spare", demo=False) as started:
        yield started


def text_of(page):
    return " ".join(re.sub(r"<.*?>", " ", page.text, flags=re.DOTALL).split())


def confirm(visitor, preview):
    return visitor.post(f"{PAGE}/confirm", key=hidden_fields(preview)["key"])


def trail(box):
    return [(event.reader, event.action) for event in reversed(latest_events(box.database, limit=99))]


def test_a_half_read_slide_goes_on_after_a_restore_on_an_empty_box(tmp_path):
    with running(tmp_path / "old") as old:
        counted = old.press(old.start("P-1"), times=2)["slide"]
        backup = old.client.post(FULL).data
    with running(tmp_path / "new", demo=False) as new:
        ama = signed_in(new)
        assert "The backup is restored" in restore(ama, backup).text
        assert ama.client.get("/api/bench").json["slide"]["fields"] == counted["fields"] == 2
    assert contents(tmp_path / "new") == contents(tmp_path / "old")


def test_a_damaged_backup_is_refused_beside_its_field(box, ama):
    enter(box.database, "before", negative())
    backup = ama.post(FULL).data
    enter(box.database, "since", negative())
    response = upload_backup(ama, backup[:-9])
    assert (response.status_code, "damaged or incomplete" in response.text) == (422, True)
    assert "since</strong>" in ama.get("/register").text


def test_a_restore_says_its_date_and_what_would_go_and_changes_nothing_unasked(box, ama):
    _, amended, counted = (enter(box.database, code, negative()) for code in ("SAME", "AMENDED", "COUNTED"))
    backup = ama.post(FULL).data
    assert "No examination will leave" in upload_backup(ama, backup).text
    box.clock.advance(timedelta(minutes=10))
    amend(box.database, amended, positive(amendment="Second look"))
    store_field(box.database, box.pictures, counted, "confirmed")
    enter(box.database, "NEW", positive())
    before = contents(box.database.path.parent)

    preview = upload_backup(ama, backup)
    assert "Made 9 Mar 2026, 08:30" in text_of(preview)
    assert "1 examination is not in the backup, and will leave the register: NEW No. 4 · Signed" in text_of(preview)
    assert re.search("2 examinations will lose .*: COUNTED No. 3 · Signed AMENDED No. 2", text_of(preview))
    assert "SAME" not in preview.text
    ama.post(f"{PAGE}/discard")
    assert "Nothing was restored" in confirm(ama, preview).text
    assert contents(box.database.path.parent) == before


def test_a_result_signed_while_the_question_is_open_has_it_asked_again(box, ama):
    preview = upload_backup(ama, ama.post(FULL).data)
    enter(box.database, "MEANWHILE", positive())
    again = confirm(ama, preview)
    assert ("Nothing was restored" in again.text, "MEANWHILE" in again.text) == (True, True)
    taps = [ama.post(f"{PAGE}/confirm", **hidden_fields(again)) for _tap in range(2)]
    assert ["The backup is restored" in page.text for page in taps] == [True, True]
    assert trail(box).count(("Ama", "Backup restored")) == 1


def test_a_restore_by_mistake_can_be_undone(box, ama):
    older = ama.post(FULL).data
    store_field(box.database, box.pictures, enter(box.database, "P-1", positive()), "confirmed")
    before = contents(box.database.path.parent)
    assert "P-1" not in restore(ama, older).text
    ama.post(f"{PAGE}/replaced/1/delete")
    restore(ama, ama.post(f"{PAGE}/replaced/1").data)
    assert contents(box.database.path.parent) == before
    assert "Replaced register" not in ama.post(f"{PAGE}/replaced/1/delete", sure="on").text


def test_the_box_keeps_its_own_audit_entries_and_gets_none_twice(box, ama, spare):
    backup = ama.post(FULL).data
    ama.post("/administration/readers", name="Kofi", pin=PIN)
    before = trail(box)
    restore(ama, backup)
    assert trail(box) == [*before, ("Ama", "Backup restored")]

    esi = signed_in(spare, "Esi")
    for _ in range(2):
        restore(esi, backup)
    theirs = [("Ama", "Signed in"), ("Ama", "Backup started")]
    assert trail(spare) == [*theirs, ("Esi", "Signed in"), ("Esi", "Backup restored"), ("Esi", "Backup restored")]


def test_an_account_closed_on_the_box_or_in_the_backup_stays_closed(box, ama, spare):
    for name in ("Kofi", "Esi"):
        add_account(box.database, name)
    while_open = ama.post(FULL).data
    for name in ("Kofi", "Esi"):
        ama.post(f"/administration/reader?name={name}")
    restore(ama, while_open)
    assert Visitor(box).sign_in("Kofi").status_code == 422

    esi, kofi = signed_in(spare, "Esi"), signed_in(spare, "KOFI")
    preview = upload_backup(esi, ama.post(FULL).data)
    assert "will be closed here: KOFI." in preview.text
    confirm(esi, preview)
    assert (esi.signed_in, kofi.signed_in, Visitor(spare).sign_in("Kofi").status_code) == (True, False, 422)


def test_names_that_differ_in_capitals_become_one_account_with_the_boxs_pin(box, ama, spare):
    add_account(box.database, "Zoé", "3691")
    zoe = signed_in(spare, "ZOÉ")
    assert "Zoé: switch reader" in restore(zoe, ama.post(FULL).data).text
    assert [(each.name, each.administrator) for each in spare.station.staff.readers()] == [("Ama", True), ("Zoé", True)]
    assert spare.station.staff.identify("ZOÉ", PIN)
    assert not spare.station.staff.identify("Zoé", "3691")


def test_a_backups_name_says_its_box_its_day_and_its_kind(ama):
    for path, kind in ((FULL, "full"), (SMALL, "small")):
        disposition = ama.post(path).headers["Content-Disposition"]
        assert re.search(rf"=smearbox-SB-\w{{10}}-2026-03-09-{kind}\.tar\.gz$", disposition)


def test_a_backup_counts_once_it_was_sent_to_its_end_and_the_phone_has_it(box, ama):
    def last():
        with box.database.read() as connection:
            return last_backup_at(connection)

    assert ama.post(FULL).data
    assert last() is None
    box.clock.advance(timedelta(hours=2))
    ama.sign_in("Ama")
    assert "Save a backup first" in ama.post(KEPT).text
    assert ama.post(FULL).data
    ama.client.post(FULL, data={"csrf_token": ama.token}, buffered=False).close()
    assert ("Save a backup first" in ama.post(KEPT).text, last()) == (True, None)
    assert ama.post(FULL).data
    assert ["The backup is recorded" in ama.post(KEPT).text for _tap in range(2)] == [True, True]
    assert (last(), trail(box).count(("Ama", "Backup taken"))) == (datetime(2026, 3, 9, 10, 30), 1)


def test_a_download_that_breaks_off_near_its_end_is_no_backup(tmp_path, monkeypatch):
    with running(tmp_path, serve=True) as box:
        for number in range(3):
            noise = np.random.default_rng(number).integers(0, 255, (700, 900, 3), np.uint8)
            store_field(box.database, box.pictures, enter(box.database, "P"), picture=noise)
        size = sum(box.pictures.path(name).stat().st_size for name in box.pictures.names())
        ended, answer = threading.Semaphore(0), box.app.wsgi_app
        monkeypatch.setattr(box.app, "wsgi_app", lambda *request: ClosingIterator(answer(*request), ended.release))
        for wanted, kept, taken in ((size - 2**20, True, 0), (size - 2**14, False, 0), (2 * size, True, 1)):
            with closing(HTTPConnection(box.url.removeprefix("http://"))) as phone:
                phone.connect()
                phone.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
                phone.request("POST", FULL)
                with phone.getresponse() as download:
                    download.read(wanted)
            assert ended.acquire(timeout=60)
            if kept:
                box.client.post(KEPT)
                assert ended.acquire(timeout=60)
            assert trail(box).count(("Demo", "Backup taken")) == taken


def test_missing_pictures_are_named_before_a_full_backup_and_at_its_restore(box, ama, spare):
    names = [store_field(box.database, box.pictures, enter(box.database, code), "confirmed") for code in "abc"]
    assert "missing" not in ama.get(PAGE).text
    for name in names[:2]:
        box.pictures.remove(name)
    assert "2 pictures are missing from the card" in ama.get(PAGE).text
    backup = ama.post(FULL).data
    assert ("Ama", "Pictures missing from a backup") in trail(box)
    assert "2 pictures are neither in this backup nor on this box" in upload_backup(signed_in(spare), backup).text


def test_a_small_backup_takes_no_picture_from_the_box_and_leaves_no_broken_one_on_a_spare(box, ama, spare):
    serial = enter(box.database, "P-1", positive())
    for verdict in ("confirmed", "rejected"):
        store_field(box.database, box.pictures, serial, verdict)
    before, backup = contents(box.database.path.parent), ama.post(SMALL).data
    restore(ama, backup)
    assert contents(box.database.path.parent) == before

    restore(esi := signed_in(spare, "Esi"), backup)
    page = esi.get("/slides/1/review?show=best", follow_redirects=True)
    assert [esi.get(image).status_code for image in set(re.findall(r'<img src="(/api/.*?)"', page.text))] == [200]


def test_a_piece_that_comes_twice_or_too_early_is_answered_with_where_to_go_on(ama):
    def send(offset):
        url = f"{PAGE}/pieces?offset={offset}&size=40"
        return ama.client.put(url, data=bytes(10), headers={"X-CSRFToken": ama.token}).json["received"]

    assert [send(offset) for offset in (0, 10, 10, 30, 20, 30)] == [10, 20, 20, 20, 30, 40]


def test_a_refused_piece_names_its_cause(ama):
    headers = {"X-CSRFToken": ama.token, "Accept": "application/json"}
    answer = ama.client.put(f"{PAGE}/pieces", data=bytes(PIECE_BYTES + 1), headers=headers)
    assert (answer.status_code, answer.json["error"]) == (413, "That is too large: the limit is 8 MB.")


def test_a_phone_saves_a_backup_of_over_20_mb_and_restores_it(tmp_path, phone):
    with running(tmp_path / "old", serve=True) as old:
        for number in range(9):
            noise = np.random.default_rng(number).integers(0, 255, (1000, 1300, 3), np.uint8)
            serial = enter(old.database, f"P-{number}", positive())
            store_field(old.database, old.pictures, serial, "confirmed", picture=noise)
        phone.goto(f"{old.url}{PAGE}")
        assert "tap “Keep”" in phone.content()
        with phone.expect_download() as saving:
            phone.get_by_text("Save a full backup").click()
        backup = saving.value.path()
        phone.get_by_role("button", name="The phone has the file").click()
        phone.get_by_text("The backup is recorded").wait_for()
    assert backup.stat().st_size > 20 * 2**20 > 2 * PIECE_BYTES
    with running(tmp_path / "new", serve=True, demo=False) as new:
        add_account(new.database, "Ama", administrator=True)
        phone.goto(f"{new.url}{PAGE}")
        phone.get_by_label("PIN").fill(PIN)
        phone.get_by_role("button", name="Sign in").click()
        phone.get_by_label("Backup file").set_input_files(backup)
        phone.get_by_role("button", name="Check this backup").click()
        phone.get_by_role("button", name="Restore").click()
        phone.get_by_text("The backup is restored").wait_for()
    assert contents(tmp_path / "new") == contents(tmp_path / "old")


def test_a_page_left_open_never_reaches_a_patient_of_another_boxs_backup(tmp_path):
    with running(tmp_path / "other") as other:
        theirs = other.press(other.start("GRACE"), times=2)["slide"]
        other.decide(other.suspects(theirs)[:1], "confirmed")
        theirs, backup = other.slide, other.client.post(FULL).data
    with running(tmp_path / "ours") as box:
        ours = box.press(box.start("FATIMA"))["slide"]
        suspect = box.suspects(ours)[0]
        restore(Visitor(box), backup)
        assert box.client.put(f"/api/slides/{ours['id']}/photos/next.jpg", data=b"photo").status_code == 404
        box.post(f"/fields/{ours['last_field']}/marks", 404, x=0.5, y=0.5)
        box.post("/decisions", 404, suspects=[suspect], verdict="rejected")
        assert [box.slide[key] for key in ("serial", "fields", "counts", "confirmed")] == [1, 2, theirs["counts"], 1]
        box.post(f"/slides/{box.slide['id']}/identify")
        assert box.press_until(box.slide, lambda slide: slide["fields"] == 3)["last_field"] > ours["last_field"]
        with box.database.read() as connection:
            assert not connection.execute("PRAGMA foreign_key_check").fetchall()


@pytest.mark.parametrize("power_cut", [False, True])
def test_a_page_left_open_changes_no_other_patient_with_the_same_serial_number(box, ama, tmp_path, power_cut):
    enter(box.database, "GRACE")
    with ExitStack() as daemon:
        ours = daemon.enter_context(running(tmp_path / "ours", demo=False))
        enter(ours.database, "FATIMA")
        esi = signed_in(ours, "Esi")
        left_open = hidden_fields(esi.get("/examinations/1/patient"))
        restore(esi, ama.post(FULL).data)
        if power_cut:
            daemon.close()
            ours, cookie = (
                daemon.enter_context(running(tmp_path / "ours", demo=False)),
                esi.client.get_cookie("smearbox"),
            )
            esi.client = ours.app.test_client()
            esi.client.set_cookie("smearbox", cookie.value)
            esi.get("/sign-in")
            esi.sign_in("Esi")
        details = {"patient_code": "FATIMA", "purpose": "diagnosis", "age_years": 4}
        for path in ("/examinations/1/patient", "/api/examinations/1/discard"):
            assert "out of date" in esi.post(path, **left_open, **details).text
        assert contents(tmp_path / "ours") == contents(tmp_path / "box")
        assert esi.post("/examinations/1/patient", **details).status_code == 200


def test_an_unsaved_form_is_not_offered_for_another_patient_with_the_same_serial_number(box, ama, spare):
    enter(box.database, "GRACE"), enter(spare.database, "FATIMA")
    kofi = signed_in(spare, "Kofi")
    spare.clock.advance(timedelta(hours=3))
    kofi.post("/examinations/1/patient", patient_code="FATIMA", purpose="diagnosis", age_years=47)
    restore(signed_in(spare, "Esi"), ama.post(FULL).data)
    kofi.get("/sign-in")
    page = kofi.sign_in("Kofi").text
    assert ('value="47"' in page, "was not saved" in page) == (False, True)


def test_a_change_that_waited_for_a_restore_is_not_made_to_the_backups_patient(box, ama, spare, monkeypatch):
    enter(box.database, "GRACE"), enter(spare.database, "FATIMA")
    esi, kofi = signed_in(spare, "Esi"), signed_in(spare, "Kofi")
    preview = upload_backup(esi, ama.post(FULL).data)
    waiting, turn = threading.Event(), spare.station.transactions.turn
    monkeypatch.setattr(spare.station.transactions, "turn", lambda: waiting.set() or turn())
    with ThreadPoolExecutor() as phone, spare.station.paused():
        sent = phone.submit(kofi.post, "/examinations/1/patient", patient_code="FATIMA", age_years=47)
        assert waiting.wait(30)
        confirm(esi, preview)
    assert contents(spare.database.path.parent) == contents(box.database.path.parent)
    assert "Nothing was saved" in sent.result().text


def test_a_slide_begun_after_a_damaged_register_has_no_lost_slides_id(tmp_path):
    with running(tmp_path) as box:
        backup, lost = box.client.post(FULL).data, box.start("FATIMA")
        with box.station.paused():
            box.station.storage.set_aside_damaged()
        restore(Visitor(box), backup)
        assert box.start("GRACE")["id"] != lost["id"]


def test_a_backup_that_is_restored_again_on_a_spare_names_only_what_was_counted_since(box, ama, spare):
    for each, code in ((box, "SAME"), (box, "COUNTED"), (spare, "OWN")):
        store_field(each.database, each.pictures, enter(each.database, code), "confirmed")
    backup, esi = ama.post(FULL).data, signed_in(spare, "Esi")
    restore(esi, backup)
    assert "No examination will leave" in upload_backup(esi, backup).text


def test_fields_that_both_boxes_counted_since_are_not_taken_for_the_same(box, ama, spare):
    store_field(box.database, box.pictures, enter(box.database, "P-1"))
    restore(esi := signed_in(spare, "Esi"), ama.post(FULL).data)
    store_field(spare.database, spare.pictures, 1)
    store_field(box.database, box.pictures, enter(box.database, "P-2"))
    assert re.search("1 examination will lose .*: P-1", text_of(upload_backup(esi, ama.post(FULL).data)))


def test_results_that_both_boxes_signed_since_are_not_taken_for_the_same(box, ama, spare):
    serial = enter(box.database, "P-1")
    restore(esi := signed_in(spare, "Esi"), ama.post(FULL).data)
    amend(spare.database, serial, positive())
    amend(box.database, serial, negative())
    assert re.search("1 examination will lose .*: P-1", text_of(upload_backup(esi, ama.post(FULL).data)))
