"""A state machine plays a bad day on the real daemon: two people with phones, the button, photos, imports and restores.

It holds that every field shows its own patient's film, that a signed result equals what its form showed, that its
evidence stays, and that no decision disappears unasked.
With SMEARBOX_BAD_DAY_MINUTES it goes on through further seeds for that long.
"""

import copy
import hashlib
import io
import itertools
import os
import re
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from bad_days import (
    GLASS,
    STRANGER,
    MotorisedSlideChanger,
    Phone,
    SigningForm,
    SlideChanger,
    another_boxs_backup,
    backup_of,
    first_paragraph,
    happened,
    patient_of,
    photo_of,
    values_of,
    width_of,
)
from hands_free import motorised
from smearbox.cli import main
from smearbox.hardware.button import Press
from smearbox.records.pieces import Piece
from smearbox.records.results import results_of
from smearbox.reports import words
from staff import add_account
from stations import SHORT, UM_PER_PX, FakeHost, running, wait_for

READERS = ("Ama", "Kofi")
PATIENTS = "SELECT id FROM examinations WHERE patient_code LIKE 'P-%'"
PHONE, CHOICE = st.integers(0, 1), st.integers(0, 11)
# Whether the reader loads the page again first, or taps on what it showed earlier.
FRESH = st.sampled_from([True, True, False])
VERDICT = st.sampled_from(["confirmed", "confirmed", "rejected", "unsure"])
POSITIVE = {"outcome": "positive", "species": "falciparum", "count_pending": ""}
RELEASE = POSITIVE | {"count_pending": "y"}
ANSWERS = st.sampled_from(
    [
        POSITIVE,
        RELEASE,
        {"outcome": "positive", "species": "vivax", "method": "eye", "count_pending": "y"},
        {
            "outcome": "positive",
            "species": "vivax",
            "method": "eye",
            "hand_parasites": "120",
            "hand_cells": "200",
            "counted_cells": "thick",
        },
        {"outcome": "negative", "method": "eye", "despite": "suspects-undecided"},
        {"outcome": "invalid", "reason": "Washed off"},
    ]
)


class BadDay(RuleBasedStateMachine):
    """It knows whose slide lies `under` the objective, who is `seated` there, and whom each person means to count.

    Whoever is seated presses the button without a look at their phone, and stays until they are done with their slide,
    or a colleague comes to read a label and answer the box's question. Nobody knows when the box will ask.
    """

    new_camera = SlideChanger

    def __init__(self):
        super().__init__()
        self.folder, self.daemon = tempfile.TemporaryDirectory(), ExitStack()
        self.host, self.camera, self.phones = FakeHost(), self.new_camera(), [Phone(name) for name in READERS]
        self.patients, self.seated, self.backup, self.photos = itertools.count(1), None, None, []
        self.verdicts, self.before_bulk, self.evidence, self.signed = {}, {}, set(), {}
        self.power_on()
        for name in READERS:
            add_account(self.box.database, name)

    def teardown(self):
        happened["fields"] += len(self.rows("SELECT id FROM fields"))
        self.daemon.close()
        self.folder.cleanup()

    def new_daemon(self):
        return running(Path(self.folder.name), self.camera, demo=False, host=self.host, settings={"thresholds": SHORT})

    def power_on(self):
        self.box = self.daemon.enter_context(self.new_daemon())
        # As on a box, whose set-up page asks for another slide.
        self.box.station.optics.fixed = False
        for phone in self.phones:
            phone.connect(self.box)

    def rows(self, query, *parameters):
        with self.box.database.read() as connection:
            return [tuple(row) for row in connection.execute(query, parameters)]

    @property
    def on_stage(self):
        return self.box.station.feed.state.on_stage

    def settle(self):
        """Wait until the worker has done all that was asked of it."""
        with self.box.station.transactions.turn():
            pass

    def let_it_sweep(self):
        frames = self.camera.frames + 3
        self.camera.hurry.set()
        wait_for(lambda: self.camera.frames >= frames or not (self.on_stage and self.on_stage.sweeping))
        self.camera.hurry.clear()
        self.settle()

    def swap(self):
        """Put a stranger's slide on, and carry on as if nothing had happened."""
        happened["swaps"] += 1
        self.camera.under = STRANGER
        self.let_it_sweep()
        self.box.button.press()
        self.settle()

    def done_with(self, phone, patient):
        """Whoever is done with their slide gets up, and the next one is put on before anybody has named it."""
        if phone.patient == patient:
            phone.patient = None
            if phone is self.seated:
                self.seated = None
                self.swap()

    def sit_down(self, phone, patient):
        self.seated, phone.patient, self.camera.under = phone, patient, patient

    def patient_with(self, serial):
        return patient_of(self.rows("SELECT patient_code FROM examinations WHERE id = ?", serial)[0][0])

    def phone(self, number, fresh):
        if fresh:
            self.phones[number].look()
        return self.phones[number]

    def pick(self, choice, query):
        rows = self.rows(query)
        return rows[choice % len(rows)][0] if rows else None

    @initialize()
    def open_the_clinic(self):
        self.start(0, fresh=True, kind="thick", insists=False)
        self.phones[0].photos_page = 1, 1
        self.press_the_button(2)
        self.decide(1, fresh=True, choice=0, verdict="confirmed")

    @rule(number=PHONE, fresh=FRESH, kind=st.sampled_from(["thick", "thick", "", "photos"]), insists=st.booleans())
    def start(self, number, fresh, kind, insists):
        phone, patient = self.phones[number], next(self.patients)
        page = phone.open("/start") if fresh or not phone.start_form else phone.start_form
        by_photos = kind == "photos" and 'name="photos"' in page.text
        for _try in range(1 + insists):
            phone.start_form, parks = page, re.search(r'name="parks" value="(\d*)"', page.text)[1]
            form = {"patient_code": f"P-{patient}", "film": kind and "thick", "parks": parks}
            if (page := phone.submit("/start", form | ({"photos": "y"} if by_photos else {}))).status_code != 409:
                break
        if self.rows("SELECT 1 FROM examinations WHERE patient_code = ?", f"P-{patient}") and not by_photos:
            if not kind:
                self.done_with(phone, phone.patient)
            elif self.seated in (None, phone):
                self.sit_down(phone, patient)
        self.press_the_button(1)

    @rule(number=PHONE, fresh=FRESH)
    def identify(self, number, fresh):
        slide = (phone := self.phone(number, fresh)).slide
        if slide and slide["patient_code"].startswith("P-"):
            answer = phone.post(f"/slides/{slide['id']}/identify")
            if answer.status_code == 200:
                self.sit_down(phone, patient_of(slide["patient_code"]))

    @rule(number=PHONE, choice=CHOICE, answers=st.booleans())
    def resume(self, number, choice, answers):
        if serial := self.pick(choice, f"{PATIENTS} AND open"):
            self.phone(number, True).post(f"/examinations/{serial}/slides", film="thick")
            self.press_the_button(1)
            if answers:
                self.identify(number, fresh=True)

    @rule(number=PHONE, fresh=FRESH)
    def park(self, number, fresh):
        slide = (phone := self.phone(number, fresh)).slide
        if slide and phone.post(f"/slides/{slide['id']}/park").status_code == 200 and slide["patient_code"] != "first":
            self.done_with(phone, patient_of(slide["patient_code"]))

    @rule(number=PHONE, choice=CHOICE, fresh=FRESH, slips=st.booleans())
    def send_a_photo(self, number, choice, fresh, slips):
        """A slip of the thumb picks a photo from the gallery that some patient has been counted by."""
        phone = self.phone(number, True)
        if fresh or not phone.photos_page:
            if not (slide := self.pick(choice, f"SELECT id FROM slides WHERE examination_id IN ({PATIENTS} AND open)")):
                return
            ((serial,),) = self.rows("SELECT examination_id FROM slides WHERE id = ?", slide)
            phone.photos_page = slide, self.patient_with(serial)
        slide, patient = phone.photos_page
        counted = self.rows(
            """SELECT sha256 FROM photos JOIN fields ON press_key = 'photo:' || photos.id || ':0'
               JOIN slides ON slides.id = photos.slide_id JOIN examinations ON examinations.id = slides.examination_id
               LEFT JOIN results ON results.id = result_id WHERE outcome IS NOT 'invalid'"""
        )
        gallery = [each for each in self.photos if (hashlib.sha256(each).hexdigest(),) in counted]
        self.photos.append(gallery[choice % len(gallery)] if slips and gallery else photo_of(patient, choice))
        phone.send_photo(slide, self.photos[-1])

    @rule(number=PHONE, choice=CHOICE)
    def photograph_two_slides_and_slip(self, number, choice):
        self.send_a_photo(number, choice, fresh=True, slips=False)
        self.start(number, fresh=True, kind="photos", insists=True)
        self.send_a_photo(number, -1, fresh=True, slips=True)

    @rule()
    def import_a_days_folder(self):
        """Each day's first slide has the same folder name, and the same empty file beside its picture."""
        happened["imports"] += 1
        patient = next(self.patients)
        (folder := Path(self.folder.name) / f"day {patient}" / "first").mkdir(parents=True)
        (folder / "empty.png").touch()
        (folder / "1.png").write_bytes(photo_of(patient, patient))
        options = "--film", "thick", "--um-per-px", str(UM_PER_PX), "--data-dir", self.folder.name
        assert "first" in CliRunner().invoke(main, ["import", str(folder), *options], catch_exceptions=False).stdout

    @rule(whose=st.sampled_from(["ours", "ours", "another box's"]))
    def back_up_or_restore(self, whose):
        known = self.verdicts, self.before_bulk, self.evidence, self.signed
        if self.on_stage and self.on_stage.sweeping:
            self.sweep(0, fresh=True, on=False)
        if whose == "ours" and not self.backup:
            self.backup = backup_of(self.box), copy.deepcopy(known)
            return
        happened["restores"] += 1
        content, known = self.backup if whose == "ours" else (another_boxs_backup(), ({}, {}, set(), {}))
        self.verdicts, self.before_bulk, self.evidence, self.signed = copy.deepcopy(known)
        backups = self.box.station.backups
        backups.receive(Piece(io.BytesIO(content), 0, len(content)))
        backups.check_upload()
        assert backups.restore(backups.preview(by="Ama").key, by="Ama")
        for number, phone in enumerate(self.phones):
            phone.form = phone.form and replace(phone.form, before_a_restore=True)
            if phone.photos_page:
                self.send_a_photo(number, 1, fresh=False, slips=False)
        self.press_the_button(1)

    @rule(times=st.integers(1, 3))
    def press_the_button(self, times):
        if self.seated:
            self.camera.under = self.seated.patient
        for _ in range(times):
            self.box.button.press()
        self.settle()

    @rule(number=PHONE, fresh=FRESH)
    def tap_count(self, number, fresh):
        phone = self.phone(number, fresh)
        if phone.slide and phone.slide["identified"]:
            phone.post(f"/slides/{phone.slide['id']}/press")

    @rule(number=PHONE, fresh=FRESH, on=st.sampled_from([True, True, False]))
    def sweep(self, number, fresh, on):
        phone = self.phone(number, fresh)
        if phone.slide and phone.slide["identified"]:
            self.camera.place += 1
            phone.post(f"/slides/{phone.slide['id']}/sweep", on=on)
            self.let_it_sweep()

    @rule(number=PHONE)
    def change_slides_in_a_sweep(self, number):
        self.sweep(number, fresh=True, on=True)
        if self.on_stage and self.on_stage.sweeping:
            under, self.camera.under = self.camera.under, GLASS
            self.let_it_sweep()
            # The sweep may have ended by itself, with enough film, before it came to the glass.
            if self.on_stage.sweeping:
                self.box.clock.advance(timedelta(seconds=3))
                self.swap()
            else:
                self.camera.under = under

    @rule(number=PHONE, then_starts=st.booleans())
    def open_the_set_up(self, number, then_starts):
        """The page is followed, up to where it asks for any thin film."""
        phone = self.phones[number]
        if "Stop counting" in phone.open("/set-up").text:
            phone.post("/bench/leave")
        self.swap()
        if then_starts:
            self.start(number, fresh=True, kind="thick", insists=False)

    @rule(minutes=st.sampled_from([6, 16]), then_starts=st.none() | PHONE)
    def walk_away(self, minutes, then_starts=None):
        """Long enough for somebody else to use the microscope. After 15 minutes the sessions lapse too."""
        self.settle()
        with self.box.station.transactions.turn():
            self.box.clock.advance(timedelta(minutes=minutes))
        self.swap()
        if then_starts is not None:
            self.start(then_starts, fresh=False, kind="thick", insists=True)

    @rule()
    def restart(self):
        happened["restarts"] += 1
        self.daemon.close()
        self.power_on()
        self.swap()

    @rule(number=PHONE)
    def hand_the_phone_over(self, number):
        phone = self.phones[number]
        phone.reader = READERS[1 - READERS.index(phone.reader)]
        phone.open("/sign-in")

    @rule(number=PHONE, fresh=FRESH, choice=CHOICE, verdict=VERDICT)
    def decide(self, number, fresh, choice, verdict):
        if suspects := (phone := self.phone(number, fresh)).suspects:
            chosen = suspects[choice % len(suspects)]
            self.send_decision(phone, [chosen["id"]], verdict, chosen["verdict"])

    @rule(number=PHONE, fresh=FRESH, verdict=VERDICT)
    def decide_the_rest(self, number, fresh, verdict):
        phone = self.phone(number, fresh)
        if rest := [each["id"] for each in phone.suspects if each["verdict"] is None]:
            self.send_decision(phone, rest, verdict, None, manner="bulk")

    def send_decision(self, phone, suspects, verdict, was, **more):
        answer = phone.post("/decisions", suspects=suspects, verdict=verdict, was=was, **more)
        if answer.status_code != 200:
            return
        bulk = answer.json["bulk"]
        phone.bulks += [bulk] if bulk else []
        for suspect in suspects:
            former = self.verdicts.get(suspect)
            assert former in (was, verdict), "another phone's decision was overwritten unseen"
            if not more or former != verdict:
                self.before_bulk[suspect] = bulk, former
            self.verdicts[suspect] = verdict

    @rule(number=PHONE)
    def undo_a_bulk_decision(self, number):
        phone = self.phones[number]
        if phone.bulks and phone.post(f"/decisions/{(bulk := phone.bulks.pop())}/undo").status_code == 200:
            happened["bulk undos"] += 1
            self.verdicts |= {suspect: former for suspect, (its, former) in self.before_bulk.items() if its == bulk}

    @rule(number=PHONE, fresh=FRESH, x=st.sampled_from([0.1, 0.5, 0.9]))
    def mark(self, number, fresh, x):
        phone = self.phone(number, fresh)
        if phone.slide and phone.slide["last_field"]:
            answer = phone.post(f"/fields/{phone.slide['last_field']}/marks", x=x, y=0.5)
            if answer.status_code == 201:
                self.verdicts[answer.json["id"]] = "confirmed"
                self.before_bulk.pop(answer.json["id"], None)

    @rule(number=PHONE, fresh=FRESH, action=st.sampled_from(["undo", "undo", "clear"]), agrees=st.booleans())
    def take_back(self, number, fresh, action, agrees):
        if not (slide := (phone := self.phone(number, fresh)).slide):
            return
        path, body = f"/slides/{slide['id']}/{action}", {"field": slide["last_field"]} if action == "undo" else {}
        fields, agreed = self.fields_by_suspect(), []
        answer = phone.post(path, **body)
        if agrees and answer.json.get("code") == "confirmed-parasites":
            answer = phone.post(path, **body, deleting=(agreed := answer.json["confirmed"]))
        if answer.status_code == 200:
            self.forget_what_was_taken_back(fields, slide["id"], agreed, one_field=action == "undo")

    @rule()
    def hold_the_button_to_undo(self):
        fields = self.fields_by_suspect()
        self.box.button.press(Press.UNDO)
        self.settle()
        if self.on_stage:
            self.forget_what_was_taken_back(fields, self.on_stage.assessed.slide.id, [], one_field=True)

    def fields_by_suspect(self):
        """The planes that a scan took at one place are one field here."""
        query = """SELECT suspects.id, slide_id, coalesce(mounting || ' ' || x_um || ' ' || y_um, field_id)
                   FROM suspects JOIN fields ON fields.id = suspects.field_id LEFT JOIN scan_places USING (field_id)"""
        return {suspect: (slide, field) for suspect, slide, field in self.rows(query)}

    def forget_what_was_taken_back(self, before, slide_id, agreed, *, one_field):
        gone = {suspect: before[suspect] for suspect in before.keys() - self.fields_by_suspect().keys()}
        assert {slide for slide, _field in gone.values()} <= {slide_id}
        assert not one_field or len(set(gone.values())) <= 1
        for suspect in gone:
            self.before_bulk.pop(suspect, None)
            assert self.verdicts.pop(suspect, None) != "confirmed" or suspect in agreed, "a parasite went unasked"

    @rule(number=PHONE, choice=CHOICE, answers=ANSWERS)
    def fill_in_a_result(self, number, choice, answers):
        phone = self.phones[number]
        at_hand = (
            choice < 8 and self.on_stage and self.pick(0, f"{PATIENTS} AND id = {self.on_stage.examination.serial}")
        )
        serial = at_hand or self.pick(choice, PATIENTS)
        page = phone.open(f"/examinations/{serial}/sign").text
        values = values_of(page)
        for name, value in (answers | {"amendment": "Looked again"}).items():
            values[name] = value
        draft = phone.client.get(f"/examinations/{serial}/draft", query_string=values).text
        phone.form = SigningForm(
            serial, self.patient_with(serial), values, first_paragraph(draft), re.search(r"Sign as (\w+)", page)[1]
        )
        self.done_with(phone, phone.form.patient)

    @rule(number=PHONE)
    def tap_sign(self, number):
        if not (form := (phone := self.phones[number]).form):
            return
        had = len(self.results(form.serial))
        page = phone.submit(f"/examinations/{form.serial}/sign", form.values)
        if added := self.results(form.serial)[had:]:
            happened["results"] += 1
            assert [(self.summary(signed), signed.reader) for signed in added] == [(form.draft, form.reader)]
            assert self.patient_with(form.serial) == form.patient
            self.signed[form.serial, had] = added[0]
            its_own = self.rows(
                """SELECT suspects.id FROM suspects JOIN fields ON fields.id = field_id
                   JOIN slides ON slides.id = slide_id WHERE examination_id = ?""",
                form.serial,
            )
            self.evidence |= {suspect for (suspect,) in its_own if self.verdicts.get(suspect) == "confirmed"}
            self.done_with(phone, form.patient)
        elif form.before_a_restore:
            phone.form = None
        elif 'id="result-form"' in page.text:
            happened["forms shown again"] += 1
            values = values_of(page.text)
            # An outcome that the reader left as it stood follows a result that a colleague has signed since.
            signed_since = had > int(form.values["replaces"])
            assert signed_since or values["outcome"] == form.values["outcome"], "the reader's answers were dropped"
            draft = first_paragraph(page.text[page.text.index('id="draft"') :])
            phone.form = SigningForm(
                form.serial, form.patient, values, draft, re.search(r"Sign as (\w+)", page.text)[1]
            )
        else:
            assert had > int(form.values["replaces"]), "a result was neither signed, nor refused, nor kept"

    @rule(number=PHONE, answers=ANSWERS, meanwhile=st.sampled_from(["nothing", "count", "decide", "lapse"]))
    def sign_while_a_colleague_works(self, number, answers, meanwhile):
        self.fill_in_a_result(number, 0, answers)
        if meanwhile == "count":
            self.identify(1 - number, fresh=True)
            self.press_the_button(1)
        elif meanwhile == "decide":
            self.decide(1 - number, fresh=True, choice=0, verdict="rejected")
        elif meanwhile == "lapse":
            self.walk_away(16)
        for _tap in range(2):
            self.tap_sign(number)

    @rule(number=PHONE, action=st.sampled_from(["undo", "clear"]))
    def release_a_positive_and_take_film_back(self, number, action):
        self.mark(number, fresh=True, x=0.1)
        self.sign_while_a_colleague_works(number, RELEASE, "nothing")
        self.identify(number, fresh=True)
        self.take_back(number, fresh=True, action=action, agrees=True)

    @rule(number=PHONE, choice=CHOICE, white_cells=st.sampled_from([4000, 12_000]))
    def correct_the_white_count(self, number, choice, white_cells):
        serial = self.pick(choice, PATIENTS)
        had = len(self.results(serial))
        details = {
            "patient_code": f"P-{self.patient_with(serial)} {white_cells}",
            "white_cells_per_ul": white_cells,
            "amendment": "From the analyser",
        }
        self.phone(number, True).submit(f"/examinations/{serial}/patient", details)
        for signed in self.results(serial)[had:]:
            assert signed.result == self.signed[serial, had - 1].result
            self.signed[serial, had] = signed

    def results(self, serial):
        with self.box.database.read() as connection:
            return results_of(connection, serial)

    def summary(self, signed):
        with self.box.app.test_request_context():
            return words.summary(signed, with_stages=True)

    @invariant()
    def every_field_shows_its_own_patients_film(self):
        films = self.rows(
            """SELECT patient_code, min(width), max(width) FROM fields JOIN slides ON slides.id = slide_id
               JOIN examinations ON examinations.id = examination_id GROUP BY examination_id"""
        )
        for code, narrowest, widest in films:
            assert narrowest == widest, f"{code} has two patients' film"
            assert code == "first" or widest == width_of(patient_of(code)), f"{code} has another patient's film"

    @invariant()
    def the_results_are_those_that_were_signed(self):
        serials = self.rows("SELECT DISTINCT examination_id FROM results")
        stored = {(serial, n): signed for (serial,) in serials for n, signed in enumerate(self.results(serial))}
        assert stored == self.signed

    @invariant()
    def their_evidence_stays(self):
        pictures = dict(self.rows("SELECT suspects.id, picture FROM suspects JOIN fields ON fields.id = field_id"))
        assert self.evidence <= pictures.keys()
        assert all(self.box.pictures.path(pictures[each]).exists() for each in self.evidence if pictures[each])

    @invariant()
    def every_decision_stands(self):
        stored = dict(self.rows("SELECT id, verdict FROM suspects WHERE verdict IS NOT NULL"))
        assert stored == {suspect: verdict for suspect, verdict in self.verdicts.items() if verdict}
        happened["steps"] += 1


MISHAPS = ["stop", "swap", "cable", "restart", "next patient", "undo", "restore", "sign"]


class BadDayWithMotors(BadDay):
    """The button starts scans, and things happen in the middle of them."""

    new_camera = MotorisedSlideChanger
    amid_a_scan = False

    def new_daemon(self):
        return motorised(
            Path(self.folder.name), self.camera.scope, SHORT, camera=self.camera, demo=False, host=self.host
        )

    def settle(self):
        super().settle()
        if not self.amid_a_scan:
            wait_for(lambda: not self.box.station.motors.busy, 120)
            super().settle()

    @rule(times=st.just(1))
    def press_the_button(self, times):
        self.box.clock.advance(timedelta(seconds=3))
        super().press_the_button(1)

    @rule(number=PHONE, mishap=st.sampled_from(MISHAPS), pictures=st.integers(15, 35))
    def scan_with_a_mishap(self, number, mishap, pictures):
        self.start(number, fresh=True, kind="photos", insists=True)
        self.resume_the_last(number)
        scope, left = self.camera.scope, itertools.count(pictures, -1)
        scope.held.clear()
        scope.go_on.clear()
        scope.hold_if, self.amid_a_scan = lambda: next(left) == 0, True
        self.press_the_button(1)
        wait_for(lambda: scope.held.is_set() or not self.box.station.motors.busy)
        scope.hold_if = lambda: False
        happened["mishaps in a scan"] += scope.held.is_set()
        self.befall(number, mishap)
        moves, stopped = scope.moves, not self.box.station.motors.busy
        scope.go_on.set()
        self.amid_a_scan = False
        self.settle()
        scope.motors.plugged_in = True
        assert scope.moves <= moves or not (stopped or mishap == "cable"), "the motors went on unasked"
        if mishap == "swap":
            self.identify(number, fresh=True)

    def resume_the_last(self, number):
        serial = self.rows(PATIENTS)[-1][0]
        self.phone(number, True).post(f"/examinations/{serial}/slides", film="thick")
        self.identify(number, fresh=True)

    def befall(self, number, mishap):
        match mishap:
            case "stop":
                self.phone(1 - number, True).post("/motors/stop")
            case "swap":
                self.camera.under = STRANGER
            case "cable":
                self.camera.scope.motors.plugged_in = False
            case "restart":
                self.box.station.motors.stop()
                self.camera.scope.go_on.set()
                self.restart()
            case "next patient":
                self.resume(1 - number, 0, answers=False)
            case "undo":
                self.take_back(1 - number, fresh=True, action="undo", agrees=True)
            case "restore":
                self.back_up_or_restore("ours")
            case "sign":
                self.fill_in_a_result(number, 0, POSITIVE)

    @rule(number=PHONE, fresh=FRESH, choice=CHOICE)
    def go_to_a_suspect(self, number, fresh, choice):
        if suspects := (phone := self.phone(number, fresh)).suspects:
            suspect = suspects[choice % len(suspects)]["id"]
            if phone.post(f"/suspects/{suspect}/go").status_code == 200:
                happened["suspects gone to"] += 1
                query = "SELECT fields.width FROM fields JOIN suspects ON field_id = fields.id WHERE suspects.id = ?"
                assert self.rows(query, suspect) == [(width_of(self.camera.under),)], "another patient's film was shown"

    @invariant()
    def the_slide_is_whole(self):
        scope = self.camera.scope
        assert not (scope.microscope.collided or scope.microscope.overtravelled)


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_mishap_in_a_scan_mixes_up_no_patient(mishap):
    day = BadDayWithMotors()
    try:
        day.open_the_clinic()
        day.go_to_a_suspect(0, fresh=True, choice=0)
        before = happened["mishaps in a scan"]
        day.scan_with_a_mishap(0, mishap, 25)
        assert happened["mishaps in a scan"] == before + 1 and happened["suspects gone to"]
        day.every_field_shows_its_own_patients_film()
    finally:
        day.teardown()


@pytest.mark.parametrize(("machine", "quick_days"), [(BadDay, 6), (BadDayWithMotors, 4)])
def test_a_bad_day_mixes_up_no_patient_and_loses_nothing(machine, quick_days):
    minutes = float(os.environ.get("SMEARBOX_BAD_DAY_MINUTES", 0)) / 2
    ends_at_s = time.monotonic() + 60 * minutes
    happened.clear()
    # The daemon's threads make a run differ a little each time, so a failure is reported as it is, not shrunk.
    days = settings(
        # Hypothesis keeps a seed's first few days plain.
        max_examples=25 if minutes else quick_days,
        stateful_step_count=40,
        phases=[Phase.generate],
        derandomize=False,
        suppress_health_check=list(HealthCheck),
    )
    for number in itertools.count():
        run_state_machine_as_test(seed(number)(lambda: machine()), settings=days)
        if time.monotonic() >= ends_at_s:
            break
    print(f"{number + 1} seeds:", dict(happened))
    assert all(happened[each] for each in ("fields", "results", "swaps"))


@pytest.mark.parametrize("meanwhile", ["count", "decide", "lapse"])
def test_a_day_of_the_sequences_that_a_short_run_may_not_draw(meanwhile):
    day = BadDay()
    try:
        day.open_the_clinic()
        day.release_a_positive_and_take_film_back(0, "clear")
        day.their_evidence_stays()
        day.restart()
        day.identify(0, fresh=True)
        day.press_the_button(6)
        day.decide_the_rest(0, fresh=True, verdict="confirmed")
        day.press_the_button(2)
        shown_again = happened["forms shown again"]
        day.sign_while_a_colleague_works(0, POSITIVE, meanwhile)
        if meanwhile == "decide":
            # The rejection leaves the count unfinished. The form is queried, until its reader chooses to release.
            assert (happened["forms shown again"] - shown_again, len(day.results(1))) == (2, 1)
            day.sign_while_a_colleague_works(0, RELEASE, "nothing")
        else:
            assert happened["forms shown again"] - shown_again == 1
        assert len(day.results(1)) == 2
        day.every_field_shows_its_own_patients_film()
        day.every_decision_stands()
    finally:
        day.teardown()
