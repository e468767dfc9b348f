"""From the supervisor's sheet to the district's report, against figures that were worked out by hand."""

import csv
import html
import io
import re
from contextlib import contextmanager
from datetime import timedelta

import pytest
from click.testing import CliRunner

from dhis2_server import DEFAULT, FALCIPARUM, GROUPS, POSITIVE, SETTINGS, TESTED, UNITS, Dhis2Server
from smearbox.cli import main
from staff import restore, signed_in
from stations import running

GIRLS, BOYS, WOMEN, MEN = GROUPS.values()
KPANDO, HOHOE, KETA = UNITS
# Four negatives, three for counting, two single species and a mixed infection.
PANEL = """Round of March
Slide;Result;Species;Density
1;Negative\n2;Negative\n3;Negative\n4;Negative
5;Positive;Pf;400\n6;Positive;Pf;1 000\n7;Positive;Pf;4 000
8;Positive;Pv\n9;Positive;Pm\n10;Positive;Pf + Po
"""
# A reading is None for a negative, or its species and its parasites to 200 white cells, at 40/uL each.
PF, PV = ["falciparum"], ["vivax"]
RIGHT = {5: (PF, 10), 6: (PF, 25), 7: (PF, 100), 8: (PV, 9), 9: (["malariae"], 9), 10: ([*PF, "ovale"], 9)}
# Detection 9 of 10. Species 4.5 of 6, or 75%. Counts 2 of 3: 480 and 760 are within a quarter, and 5,040 is not.
FAIR = RIGHT | {1: (PF, 1), 5: (PF, 12), 6: (PF, 19), 7: (PF, 126), 9: (PV, 9), 10: (PF, 9)}
# Detection 8 of 10. Species 4 of 6, or 67%. Counts 1 of 3.
POOR = RIGHT | {5: None, 6: None}


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.output


def sign(reader, code, reading, *, serial=None, amendment=None, examined_at=None, **patient):
    def post(path, body):
        answer = reader.client.post(f"/api{path}", json=body, headers={"X-CSRFToken": reader.token})
        assert answer.status_code == 201, answer.text
        return answer.json

    serial = serial or post("/examinations", {"patient_code": code, **patient})["serial"]
    result = {"outcome": "negative", "method": "eye", "film": "thick", "examined_at": examined_at}
    if reading:
        result |= {"outcome": "positive", "species": reading[0], "hand_parasites": reading[1], "hand_cells": 200}
    post(f"/examinations/{serial}/results", result | ({"replaces": 1, "amendment": amendment} if amendment else {}))
    return serial


@contextmanager
def clinic(folder, name, panels):
    """A box on 9 March 2026, set up from its file, on which these readers have read the panel. Yields the first."""
    with running(folder / name, demo=False) as box:
        readers = [signed_in(box, reader) for reader in panels]
        settings = (folder / "fleet" / name.lower() / "smearbox.txt").read_bytes()
        assert (
            "Saved."
            in readers[0].post("/administration/settings", settings=(io.BytesIO(settings), "smearbox.txt")).text
        )
        readers[0].post("/administration/rounds", name="March", sheet=(io.BytesIO(PANEL.encode()), "panel.csv"))
        for reader, panel in zip(readers, panels.values(), strict=True):
            for slide in range(1, 11):
                sign(reader, str(slide), panel.get(slide), purpose="control")
        readers[0].post("/administration/rounds/1/close")
        yield box, readers[0]


def save(reader, month, path):
    path.write_bytes(reader.get(f"/reports/month.json?month={month}").data)


def table(page, section):
    """The rows of a section's table, each as the text of its cells."""
    body = page.split(f'id="{section}"')[1].split("</table>")[0].split("<tbody>")[1]
    cells = (re.findall(r"<t[dh]\b.*?>(.*?)</t[dh]>", row, re.S) for row in body.split("<tr>")[1:])
    return [[" ".join(html.unescape(re.sub(r"<.*?>", " ", cell)).split()) for cell in row] for row in cells]


def test_three_clinics_from_the_sheet_to_the_districts_report(tmp_path):
    shared = SETTINGS | {"dhis2_falciparum": FALCIPARUM, "dhis2_species_totals": "yes"}
    clinics = {"Kpando": ("Kpando", KPANDO), "Hohoe": ("Hohoe <b>&</b>", HOHOE), "Keta": ("=Kéta", KETA)}
    with (tmp_path / "clinics.csv").open("w", newline="", encoding="utf-8") as sheet:
        writer = csv.DictWriter(sheet, ["name", "clinic", *shared], delimiter=";")
        writer.writeheader()
        for name, (title, unit) in clinics.items():
            writer.writerow(shared | {"name": name, "clinic": title, "dhis2_org_unit": unit})
    run("provision", tmp_path / "clinics.csv", "--out", tmp_path / "fleet")
    (files := tmp_path / "phone").mkdir()

    with clinic(tmp_path, "Keta", {"Yaw": RIGHT}) as (box, yaw):
        sign(yaw, "SECRET-1", (PF, 50), age_years=2, sex="male")
        yaw.post("/administration/backup/download")
        yaw.post("/administration/backup/kept")
        save(yaw, "2026-03", files / "keta.json")

    with clinic(tmp_path, "Hohoe", {"Esi": POOR}) as (box, esi):
        box.clock.advance(timedelta(days=52))
        esi.sign_in("Esi")
        sign(esi, "SECRET-2", (PV, 50), age_years=40, sex="female")
        sign(esi, "SECRET-3", None, age_years=5, sex="male")
        sign(esi, "SECRET-4", (PF, 50), sex="male")
        save(esi, "2026-04", files / "hohoe.json")

    with clinic(tmp_path, "Kpando", {"Ama": RIGHT, "Kofi": FAIR}) as (box, ama):
        sign(ama, "SECRET-5", None, age_years=30, sex="female")
        save(ama, "2026-03", files / "kpando march.json")
        box.clock.advance(timedelta(days=52))
        ama.sign_in("Ama")
        sign(ama, "SECRET-6", (PF, 50), age_years=1, sex="female")
        sign(ama, "SECRET-7", None, age_years=4, sex="female")
        sign(ama, "SECRET-7", (PF, 5), age_years=4, sex="female", purpose="follow-up")
        sign(ama, "SECRET-8", None, age_years=61, sex="male")
        deposit = sign(ama, "SECRET-9", (PF, 1), age_years=20, sex="male")
        save(ama, "2026-04", files / "z, the first try.json")
        sign(ama, "", None, serial=deposit, amendment="Deposit")
        ama.post("/administration/backup/download")
        ama.post("/administration/backup/kept")
        save(ama, "2026-04", files / "a, sent again.json")

    assert not any(b"SECRET" in path.read_bytes() for path in files.iterdir())
    (files / "cut.json").write_bytes((files / "keta.json").read_bytes()[:300])
    (files / "photo.jpg").write_bytes(b"\xff\xd8\xff\xe0")
    said = run("district", *sorted(files.iterdir()), "--out", tmp_path / "out")
    assert "cut.json: This file is damaged" in said and "photo.jpg: This is not" in said

    page = (tmp_path / "out/district.html").read_text(encoding="utf-8")
    assert table(page, "tests") == [
        ["=Kéta", "No file"],
        ["Hohoe <b>&</b>", "3", "2", "66.7%"],
        ["Kpando", "4", "1", "25%"],
        ["District", "7", "3", "42.9%"],
    ]
    assert table(page, "readers") == [
        ["Yaw =Kéta", "1", "100% 10 of 10", "100% 6 of 6", "100% 3 of 3"],
        ["Esi Hohoe <b>&</b>", "4", "80% 8 of 10", "67% 4 of 6", "33% 1 of 3"],
        ["Ama Kpando", "1", "100% 10 of 10", "100% 6 of 6", "100% 3 of 3"],
        ["Kofi Kpando", "3", "90% 9 of 10", "75% 4.5 of 6", "67% 2 of 3"],
    ]
    visits = re.findall(r"<(?:h3|li)>(.*?)</", page.split('id="visits"')[1].split("</section>")[0])
    assert visits == [
        *("Hohoe &lt;b&gt;&amp;&lt;/b&gt;", "Esi is at level 4.", "No backup has been made."),
        *("=Kéta", "Silent: its last file is for March 2026."),
    ]
    assert not re.search(r"<script|<link|src=|href=|url\(", page)

    with (tmp_path / "out/district.csv").open(encoding="utf-8-sig", newline="") as sheet:
        rows = list(csv.DictReader(sheet))
    columns = "clinic", "month", "tested", "positive", "falciparum", "vivax", "not_in_dhis2", "reader_levels"
    assert [[row[column] for column in columns] for row in rows] == [
        ["'=Kéta", "2026-03", "1", "1", "1", "0", "0", "Yaw: 1"],
        ["Hohoe <b>&</b>", "2026-04", "3", "2", "1", "1", "1", "Esi: 4"],
        ["Kpando", "2026-03", "1", "0", "0", "0", "0", "Ama: 1 | Kofi: 3"],
        ["Kpando", "2026-04", "4", "1", "1", "0", "0", "Ama: 1 | Kofi: 3"],
    ]
    assert len({row["box"] for row in rows}) == 3

    server = Dhis2Server()
    server.figures[POSITIVE, "202604", KPANDO, MEN] = 1  # From the first try.
    server.take((tmp_path / "out/dhis2.csv").read_text(encoding="utf-8"))
    assert server.figures == {
        (TESTED, "202603", KETA, BOYS): 1,
        (POSITIVE, "202603", KETA, BOYS): 1,
        (FALCIPARUM, "202603", KETA, DEFAULT): 1,
        (TESTED, "202604", HOHOE, WOMEN): 1,
        (TESTED, "202604", HOHOE, MEN): 1,
        (POSITIVE, "202604", HOHOE, WOMEN): 1,
        (TESTED, "202603", KPANDO, WOMEN): 1,
        (TESTED, "202604", KPANDO, GIRLS): 2,
        (TESTED, "202604", KPANDO, MEN): 2,
        (POSITIVE, "202604", KPANDO, GIRLS): 1,
        (FALCIPARUM, "202604", KPANDO, DEFAULT): 1,
    }


@pytest.mark.parametrize(
    ("on_the_first", "on_the_spare", "expected"),
    [
        ("nothing", "moves one", [("2026-02", "1", "0", False), ("2026-03", "1", "0", False)]),
        ("signs a third", "enters the third again", [("2026-03", "3", "0", True)]),
        ("signs a third", "signs its own", [("2026-03", "4", "0", False)]),
        ("amends one", "nothing", [("2026-03", "2", "1", False)]),
    ],
)
def test_a_patient_counts_once_when_a_box_and_its_spare_both_send_the_month(
    tmp_path, on_the_first, on_the_spare, expected
):
    (files := tmp_path / "phone").mkdir()
    with running(tmp_path / "first", demo=False) as box:
        ama = signed_in(box)
        for code in "ab":
            sign(ama, code, None)
        backup = ama.post("/administration/backup/download").data
        if on_the_first == "signs a third":
            sign(ama, "c", None)
        elif on_the_first == "amends one":
            sign(ama, "", (PF, 9), serial=1, amendment="Missed")
        save(ama, "2026-03", files / "first.json")
    with running(tmp_path / "spare", demo=False) as box:
        box.clock.advance(timedelta(days=2))
        restore(ama := signed_in(box), backup)
        if on_the_spare == "moves one":
            sign(ama, "", None, serial=1, amendment="Wrong day", examined_at="2026-02-27T10:00")
            save(ama, "2026-02", files / "february.json")
        elif on_the_spare != "nothing":
            sign(ama, "c", None, examined_at=None if on_the_spare == "signs its own" else "2026-03-09T08:30")
        save(ama, "2026-03", files / "spare.json")
    run("district", files, "--out", tmp_path)
    with (tmp_path / "district.csv").open(encoding="utf-8-sig", newline="") as sheet:
        rows = csv.DictReader(sheet)
        assert [
            (row["month"], row["tested"], row["positive"], "diverged" in row["needs_visit"]) for row in rows
        ] == expected
