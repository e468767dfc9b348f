import io

from registers import contents, enter, negative, positive, store_field
from smearbox.web.office import backups
from staff import signed_in
from stations import running


def restore(visitor, backup):
    return visitor.post("/administration/backup/restore", backup=(io.BytesIO(backup), "backup.tar.gz"))


def test_a_half_read_slide_goes_on_after_a_restore_on_an_empty_box(tmp_path):
    with running(tmp_path / "old") as old:
        counted = old.press(old.start("P-1"), times=2)["slide"]
        backup = old.client.get("/administration/backup/download").data
    with running(tmp_path / "new", demo=False) as new:
        ama = signed_in(new)
        assert "The backup is restored" in restore(ama, backup).text
        assert ama.client.get("/api/bench").json["slide"]["fields"] == counted["fields"] == 2
    assert contents(tmp_path / "new") == contents(tmp_path / "old")


def test_a_damaged_backup_is_refused_beside_its_field(box, ama):
    enter(box.database, "before", negative())
    backup = ama.get("/administration/backup/download").data
    enter(box.database, "since", negative())
    response = restore(ama, backup[:-9])
    assert (response.status_code, "damaged or incomplete" in response.text) == (422, True)
    assert "since</strong>" in ama.get("/register").text


def test_a_restore_by_mistake_can_be_undone(box, ama):
    older = ama.get("/administration/backup/download").data
    store_field(box.database, box.pictures, enter(box.database, "P-1", positive()), "confirmed")
    before = contents(box.database.path.parent)
    assert "P-1" not in restore(ama, older).text
    ama.post("/administration/backup/replaced/1/delete")
    restore(ama, ama.get("/administration/backup/replaced/1").data)
    assert contents(box.database.path.parent) == before
    assert "Replaced register" not in ama.post("/administration/backup/replaced/1/delete", sure="on").text


def test_a_phone_saves_a_backup_and_restores_it_in_pieces(tmp_path, phone, monkeypatch):
    monkeypatch.setattr(backups, "PIECE_BYTES", 4096)
    with running(tmp_path / "old", serve=True) as old:
        store_field(old.database, old.pictures, enter(old.database, "P-1", positive()), "confirmed")
        phone.goto(f"{old.url}/administration/backup")
        with phone.expect_download() as saving:
            phone.get_by_text("Save a full backup").click()
        backup = saving.value.path()
    assert backup.stat().st_size > 3 * 4096
    with running(tmp_path / "new", serve=True) as new:
        phone.goto(f"{new.url}/administration/backup")
        phone.get_by_label("Backup file").set_input_files(backup)
        phone.get_by_role("button", name="Restore").click()
        phone.get_by_text("The backup is restored").wait_for()
    assert contents(tmp_path / "new") == contents(tmp_path / "old")
