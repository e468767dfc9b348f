import gzip
import io
import json
import re
import zipfile

import pytest

from dhis2_server import (
    DEFAULT,
    FALCIPARUM,
    GROUPS,
    MIXED,
    POSITIVE,
    SETTINGS,
    TESTED,
    UNITS,
    VIVAX,
    Dhis2Server,
    RefusedWhole,
    metadata,
)
from registers import amend, enter, negative, positive
from smearbox.exam.result import Species
from smearbox.records.examinations import Sex

CLINIC, FILE, PAGE = "/administration/clinic", "/reports/dhis2.csv?month=2026-03", "/register/month?month=2026-03"
GIRLS, BOYS, WOMEN, MEN = GROUPS.values()
SPECIES = {"dhis2_falciparum": FALCIPARUM, "dhis2_vivax": VIVAX}


def imported(ama, server=None):
    """The server's figures by element and combination, once it has taken the month's file."""
    server = server or Dhis2Server()
    server.take(ama.get(FILE).text)
    assert {key[1:3] for key in server.figures} <= {("202603", UNITS[0])}
    return {(element, combination): value for (element, _, _, combination), value in server.figures.items()}


def upload(ama, content):
    return ama.post(f"{CLINIC}/metadata", metadata=(io.BytesIO(content), "metadata.json"))


def store_as_released(box, settings):
    with box.database.write() as connection:
        connection.executemany("REPLACE INTO clinic VALUES (?, ?)", settings.items())


def test_a_patient_without_an_age_is_left_out_and_linked_to(box, ama):
    ama.post(CLINIC, **SETTINGS)
    enter(box.database, "girl", positive(), age_years=4.9, sex=Sex.FEMALE)
    enter(box.database, "man", negative(), age_years=5, sex=Sex.MALE)
    unknown = enter(box.database, "no age", positive(), sex=Sex.MALE)
    assert imported(ama) == {(TESTED, GIRLS): 1, (POSITIVE, GIRLS): 1, (TESTED, MEN): 1}
    assert re.findall(r'href="/examinations/(\d+)"', ama.get(PAGE).text) == [str(unknown)]


def test_with_no_identifier_the_file_is_a_specimen_and_with_some_it_is_withheld(box, ama):
    enter(box.database, "a", negative())
    assert "MAL_CASES_TEST_MICR,202603,ORG_UNIT,UNRECORDED,,1" in ama.get(FILE).text
    with pytest.raises(RefusedWhole, match="E8104"):
        imported(ama)
    ama.post(CLINIC, dhis2_org_unit=f" {UNITS[0]} ")
    assert ama.get(FILE).status_code == 409
    assert "tested by microscopy</dt><dd>This identifier is missing" in ama.get(PAGE).text


def test_a_resend_clears_figures_that_fell_to_zero(box, ama):
    upload(ama, metadata())
    ama.post(CLINIC, **SETTINGS, **SPECIES, dhis2_mixed=MIXED)
    both = positive(species=(Species.FALCIPARUM, Species.VIVAX))
    serial, server = enter(box.database, "a", both, age_years=30, sex=Sex.FEMALE), Dhis2Server()
    assert imported(ama, server) == {(TESTED, WOMEN): 1, (POSITIVE, WOMEN): 1, (MIXED, DEFAULT): 1}
    amend(box.database, serial, negative(amendment="Deposit"))
    assert imported(ama, server) == {(TESTED, WOMEN): 1}


def test_the_unrecorded_row_is_sent_when_it_is_zero(ama):
    ama.post(CLINIC, **SETTINGS, dhis2_unrecorded="NotRecorded")
    assert f"{TESTED},202603,{UNITS[0]},NotRecorded,,0" in ama.get(FILE).text


def test_without_an_element_for_them_mixed_infections_count_under_each_species(box, ama):
    ama.post(CLINIC, **SETTINGS, **SPECIES, dhis2_species_totals="y")
    enter(box.database, "a", positive(species=(Species.FALCIPARUM, Species.VIVAX)), age_years=1, sex=Sex.MALE)
    enter(box.database, "b", positive(), age_years=2, sex=Sex.MALE)
    assert imported(ama) == {(TESTED, BOYS): 2, (POSITIVE, BOYS): 2, (FALCIPARUM, DEFAULT): 2, (VIVAX, DEFAULT): 1}


def test_a_data_set_that_is_not_split_by_sex_takes_a_patient_whose_sex_is_not_known(box, ama):
    ama.post(CLINIC, **SETTINGS | {"dhis2_<5_male": GIRLS, "dhis2_5+_male": WOMEN})
    for sex in (*Sex, None):
        enter(box.database, "a", negative(), age_years=2, sex=sex)
    assert imported(ama) == {(TESTED, GIRLS): 3}


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("dhis2_tested", "MAL_CASES_TEST_MICR", "not a DHIS2 UID"),
        ("dhis2_org_unit", "=cmd()", "not a DHIS2 UID"),
        ("dhis2_org_unit", "12345678901", "not a DHIS2 UID"),
        ("dhis2_positive", TESTED, "given twice"),
        ("dhis2_vivax", POSITIVE, "given twice"),
        ("dhis2_<5_male", GIRLS, "given twice"),
        ("dhis2_5+_female", GIRLS, "given twice"),
        ("dhis2_unrecorded", MEN, "given twice"),
        ("dhis2_5+_male", UNITS[0], "given twice"),
        ("dhis2_age_bands", "0-4, 6+", "must start where"),
    ],
)
def test_a_wrong_setting_is_refused_beside_its_field_with_the_rest_kept(ama, key, value, words):
    refused = ama.post(CLINIC, name="Kpando", **SETTINGS | {key: value})
    assert (refused.status_code, 'value="Kpando"' in refused.text) == (422, True)
    assert words in refused.text.replace("&lt;", "<").split(f'id="{key}-error"')[1].split("</p>")[0]
    assert "ORG_UNIT" in ama.get(FILE).text


def test_the_month_is_shown_in_the_countrys_own_bands(box, ama):
    enter(box.database, "a", positive(), age_years=0.5, sex=Sex.MALE)
    assert 'name="dhis2_0-11m_male"' in ama.post(CLINIC, dhis2_age_bands="0-11 months; 1-4; 5+").text
    assert "<th>0-11m</th><td>0 / 0</td><td>1 / 1</td>" in ama.get(PAGE).text


def test_new_age_bands_are_saved_only_with_their_combinations(box, ama):
    enter(box.database, "a", negative(), age_years=9, sex=Sex.FEMALE)
    ama.post(CLINIC, **SETTINGS)
    for bands in ("<15, 15+", "<5, 5-14, 15+"):
        refused = ama.post(CLINIC, **SETTINGS | {"dhis2_age_bands": bands})
        assert (refused.status_code, 'name="dhis2_15+_male"' in refused.text) == (422, True)
        assert imported(ama) == {(TESTED, WOMEN): 1}
    groups = dict(zip(("<15_female", "<15_male", "15+_female", "15+_male"), GROUPS.values(), strict=True))
    ama.post(CLINIC, **SETTINGS | {"dhis2_age_bands": "<15, 15+"} | {f"dhis2_{key}": groups[key] for key in groups})
    assert imported(ama) == {(TESTED, GIRLS): 1}


def test_settings_of_the_first_release_add_up_the_groups_that_share_an_identifier(box, ama):
    groups = {"0-4_female": GIRLS, "0-4_male": BOYS, "5-14_female": WOMEN, "15+_female": WOMEN, "15+_male": ""}
    elements = {key: SETTINGS[key] for key in ("dhis2_org_unit", "dhis2_tested", "dhis2_positive")}
    store_as_released(box, elements | {f"dhis2_{group}": uid for group, uid in groups.items()})
    for age_years in (9, 40):
        enter(box.database, "a", negative(), age_years=age_years, sex=Sex.FEMALE)
    assert imported(ama) == {(TESTED, WOMEN): 2}


def test_a_code_of_the_first_release_is_kept_marked_and_turned_into_its_uid_by_the_metadata(box, ama):
    store_as_released(box, {"dhis2_org_unit": UNITS[0], "dhis2_tested": "TESTED", "dhis2_positive": POSITIVE})
    page = ama.get(CLINIC).text
    assert ('value="TESTED"' in page, "not a DHIS2 UID" in page, ama.get(FILE).status_code) == (True, True, 409)
    assert f'<option selected value="{TESTED}">Tested</option>' in upload(ama, metadata()).text


def zipped(content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("metadata.json", content)
    return file.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zipped, b"\xef\xbb\xbf".__add__])
def test_identifiers_are_picked_by_name_from_the_metadata(ama, pack):
    page = upload(ama, pack(metadata())).text
    assert f'<option value="{FALCIPARUM}">Pf</option>' in page
    assert f'<option value="{MEN}">5+_male</option>' in page
    assert "Remarks" not in page
    assert "<option" not in ama.post(f"{CLINIC}/metadata", forget="").text


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"dhis2_org_unit": "Elsewhere01"}, "not assigned"),
        ({"dhis2_tested": "Elsewhere01"}, "no such data element"),
        ({"dhis2_positive": VIVAX}, "has no combination"),
        ({f"dhis2_{group}": "" for group in GROUPS}, "is split by age or sex"),
    ],
)
def test_the_metadata_refuses_what_dhis2_would(ama, change, words):
    upload(ama, metadata())
    assert words in ama.post(CLINIC, **SETTINGS | change).text


def package(period):
    """The malaria data set, after another that holds only P. vivax."""
    export = json.loads(metadata())
    other = {
        "id": "Elimination",
        "name": "Foci",
        "periodType": period,
        "dataSetElements": [{"dataElement": {"id": VIVAX}}],
    }
    return json.dumps(export | {"dataSets": [other, *export["dataSets"]]}).encode()


def test_a_packages_only_monthly_data_set_is_taken(ama):
    assert "from the data set “Malaria, monthly”" in upload(ama, package("Yearly")).text


def test_a_packages_monthly_data_sets_are_offered(ama):
    page = upload(ama, package("Monthly")).text
    assert re.findall(r'name="name" value="([^"]+)">', page) == ["Foci", "Malaria, monthly"]
    page = ama.post(f"{CLINIC}/data-set", name="Foci").text
    assert f'<option value="{VIVAX}">' in page and f'<option value="{FALCIPARUM}">' not in page
    assert "from the data set “Foci”" in ama.post(f"{CLINIC}/data-set", name="Malaria, monthly").text


def test_a_file_that_is_no_monthly_data_set_is_refused(ama):
    for content in (
        b"",
        b"<metadata/>",
        b"[]",
        b'{"dataSets": []}',
        b"PK\x03\x04",
        zipped(metadata())[:200],
        b"[" * 9999,
    ):
        assert "not a data set&#39;s metadata" in upload(ama, content).text
    assert "not monthly" in upload(ama, metadata(periodType="Weekly")).text
    assert "larger than" in upload(ama, gzip.compress(b" " * 2**26, 1)).text
