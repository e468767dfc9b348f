"""A box takes its clinic's settings from its card, and from a file on the administration page."""

import io
from contextlib import contextmanager
from dataclasses import replace

import pytest

from boxes import BoxOnThisMachine, Programs, flashed_box, helper_of
from smearbox.appliance.first_boot import set_up
from smearbox.appliance.helper_client import Action, HelperError
from smearbox.appliance.provisioning.boot_file import FILE_NAME, format_settings, read_settings
from smearbox.appliance.provisioning.box_settings import BoxSettings
from smearbox.appliance.wifi import hostapd_configuration
from smearbox.exam.competence import ControlSlide
from smearbox.records.controls import control_slides
from smearbox.records.dhis2 import dhis2_settings
from smearbox.records.identity import clinic_name
from stations import running

AWACH = BoxSettings(
    "Awach",
    "first password",
    clinic="Awach HC IV",
    dhis2=(("dhis2_org_unit", "DiszpKrYNg8"),),
    control_slides=(ControlSlide("C-1", False),),
)
SHEET = b"clinic,name,language,org unit\nLalogi,,fr,g8upMTyEZGZ\nAwach Hospital,Awach,pt,ImspTQPwCqd\n"


@pytest.fixture
def card(tmp_path):
    layout = flashed_box(tmp_path)
    (layout.boot / FILE_NAME).write_bytes(format_settings(AWACH))
    return layout


@contextmanager
def started(card):
    programs = Programs()
    set_up(card, programs)
    with helper_of(card, programs) as ask, running(card.records, host=BoxOnThisMachine(card, ask, programs)) as box:
        yield box


def upload(box, content, name=FILE_NAME, /, **form):
    data = {"settings": (io.BytesIO(content), name), **form}
    return box.client.post("/administration/settings", data=data, follow_redirects=True)


def stored(box):
    with box.database.read() as connection:
        details = {"name": clinic_name(connection), **dhis2_settings(connection).values}
        return details, [slide.code for slide in control_slides(connection)]


def test_a_file_changes_the_register_at_once_and_the_wifi_at_the_next_start(card):
    moved = BoxSettings("Lalogi", "second # password", language="fr", clinic="Lalogi HC")
    with started(card) as box:
        assert stored(box) == ({"name": "Awach HC IV", "dhis2_org_unit": "DiszpKrYNg8"}, ["C-1"])
        page = upload(box, format_settings(replace(moved, control_slides=(ControlSlide("C-2", True),)))).text
        assert "then called “Lalogi”" in page and "second" not in page
        changed = stored(box)
        assert changed == ({"name": "Lalogi HC", "dhis2_org_unit": "DiszpKrYNg8"}, ["C-1", "C-2"])
        assert card.hotspot_configuration.read_text() == hostapd_configuration(AWACH)
    with started(card) as box:
        assert stored(box) == changed
    assert card.hotspot_configuration.read_text() == hostapd_configuration(moved)
    assert read_settings(card.boot / FILE_NAME).settings.machine_settings() == moved.machine_settings()

    (card.boot / FILE_NAME).write_bytes(format_settings(replace(AWACH, clinic="Edited on the card")))
    with started(card) as box:
        assert stored(box)[0]["name"] == "Edited on the card"
    assert card.hotspot_configuration.read_text() == hostapd_configuration(AWACH)


def test_the_page_says_when_the_motors_change(card):
    with started(card) as box:
        assert "motors change when the box next starts" in upload(box, b"motors = grbl:/dev/ttyUSB0").text


def test_a_box_finds_its_row_of_the_sheet_and_a_mistake_changes_nothing(card):
    with started(card) as box:
        before = stored(box)
        for content, name, form, cause in (
            (b"clinic = Other\npassword = short", FILE_NAME, {}, "Line 2: password"),
            (b"password = short", FILE_NAME, {}, "Line 1: password"),
            (b"", FILE_NAME, {}, "no settings"),
            (b"name\nAwach", "clinics.csv", {}, "no column headed clinic"),
            (SHEET, "clinics.csv", {"box": "Kitgum"}, "Which row"),
            (SHEET.replace(b"Awach", b"Opit"), "clinics.csv", {}, "Which row"),
        ):
            answer = upload(box, content, name, **form)
            assert (answer.status_code, cause in answer.text, stored(box)) == (422, True, before)
        assert not card.asked_settings.exists()
        upload(box, SHEET, "clinics.csv")
        assert stored(box)[0] == {"name": "Awach Hospital", "dhis2_org_unit": "ImspTQPwCqd"}
        assert "then called “Awach”" in upload(box, SHEET, "clinics.csv", box="lalogi").text
        assert stored(box)[0]["name"] == "Lalogi"


def test_a_mistake_is_explained_in_the_readers_language(card):
    with started(card) as box:
        box.client.post("/language", data={"language": "pt"})
        assert "Linha 1: password: uma palavra-passe de Wi-Fi" in upload(box, b"password = short").text
        sheet = SHEET.replace(b",fr,", b",de,")
        assert "Linha 2, language: «de» não está na lista" in upload(box, sheet, "clinics.csv").text


@pytest.mark.parametrize("asked", [b"[]", b'{"password": "short"}', b'{"name": 5}', b'{"other": ""}', b"\xff"])
def test_the_helper_keeps_only_settings_that_meet_their_rules(card, asked):
    with helper_of(card, Programs()) as ask, pytest.raises(HelperError, match="no such settings"):
        ask(Action.SETTINGS, asked)
    assert not card.asked_settings.exists()
