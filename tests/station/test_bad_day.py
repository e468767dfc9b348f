"""A state machine plays a bad day on the real daemon: two phones, the button, swaps, restarts and lapsed sessions.

It holds that no field reaches a slide that was not identified since the last possible swap, that a signed result equals
what its form showed, that its evidence stays, and that no decision disappears unasked.
With SMEARBOX_BAD_DAY_MINUTES it goes on through further seeds for that long.
"""

import itertools
import os
import re
import tempfile
import time
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from bad_days import GLASS, STRANGER, Phone, SigningForm, SlideChanger, first_paragraph, happened, values_of, width_of
from smearbox.hardware.button import Press
from smearbox.records.results import results_of
from smearbox.reports import words
from staff import add_account
from stations import SHORT, FakeHost, running, wait_for

READERS = ("Ama", "Kofi")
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
    """The readers are truthful: whoever says that a slide is on the stage has put it there.

    Whenever the box has had a reason to doubt the slide, a stranger's is put on at once.
    """

    def __init__(self):
        super().__init__()
        self.folder, self.daemon = tempfile.TemporaryDirectory(), ExitStack()
        self.host, self.camera, self.phones = FakeHost(), SlideChanger(), [Phone(name) for name in READERS]
        self.codes = (f"P-{number}" for number in itertools.count(1))
        self.verdicts, self.before_bulk, self.evidence, self.signed = {}, {}, set(), {}
        self.power_on()
        for name in READERS:
            add_account(self.box.database, name)

    def teardown(self):
        happened["fields"] += len(self.rows("SELECT id FROM fields"))
        self.daemon.close()
        self.folder.cleanup()

    def power_on(self):
        daemon = running(
            Path(self.folder.name), self.camera, demo=False, host=self.host, settings={"thresholds": SHORT}
        )
        self.box = self.daemon.enter_context(daemon)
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

    def swap_if_it_is_of(self, serial):
        if self.on_stage is None or self.on_stage.examination.serial == serial:
            self.swap()

    def phone(self, number, fresh):
        if fresh:
            self.phones[number].look()
        return self.phones[number]

    def pick(self, choice, query):
        rows = self.rows(query)
        return rows[choice % len(rows)][0] if rows else None

    @initialize()
    def open_the_clinic(self):
        self.start(0, fresh=True, kind="thick")
        self.press_the_button(2)
        self.decide(1, fresh=True, choice=0, verdict="confirmed")

    @rule(number=PHONE, fresh=FRESH, kind=st.sampled_from(["thick", "thick", ""]))
    def start(self, number, fresh, kind):
        phone = self.phone(number, fresh)
        is_being_counted = self.on_stage and self.on_stage.identified
        parks = phone.slide["id"] if phone.slide else ""
        phone.submit("/start", {"patient_code": (code := next(self.codes)), "film": kind, "parks": parks})
        for (serial,) in self.rows("SELECT id FROM examinations WHERE patient_code = ?", code):
            # A colleague who is counting keeps the microscope, and goes on pressing.
            if not is_being_counted:
                self.camera.under = serial if kind else STRANGER
            self.press_the_button(1)

    @rule(number=PHONE, fresh=FRESH)
    def identify(self, number, fresh):
        phone = self.phone(number, fresh)
        if phone.slide and phone.post(f"/slides/{phone.slide['id']}/identify").status_code == 200:
            self.camera.under = phone.slide["serial"]

    @rule(number=PHONE, choice=CHOICE)
    def resume(self, number, choice):
        if serial := self.pick(choice, "SELECT id FROM examinations WHERE open"):
            former = self.on_stage and self.on_stage.examination.serial
            answer = self.phone(number, True).post(f"/examinations/{serial}/slides", film="thick")
            if answer.status_code == 200 and former != serial:
                self.swap()
            self.identify(number, fresh=True)

    @rule(number=PHONE, fresh=FRESH)
    def park(self, number, fresh):
        phone = self.phone(number, fresh)
        if phone.slide and phone.post(f"/slides/{phone.slide['id']}/park").status_code == 200:
            self.swap()

    @rule(times=st.integers(1, 3))
    def press_the_button(self, times):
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

    @rule(number=PHONE)
    def open_the_set_up(self, number):
        self.phones[number].open("/set-up")
        self.swap()

    @rule(minutes=st.sampled_from([6, 16]))
    def walk_away(self, minutes):
        """After 5 minutes the slide is in doubt, and after 15 the sessions lapse."""
        self.settle()
        with self.box.station.transactions.turn():
            self.box.clock.advance(timedelta(minutes=minutes))
        self.swap()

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
        query = "SELECT suspects.id, slide_id, field_id FROM suspects JOIN fields ON fields.id = field_id"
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
        at_hand = choice < 8 and self.on_stage and self.on_stage.examination.serial
        serial = at_hand or self.pick(choice, "SELECT id FROM examinations")
        page = phone.open(f"/examinations/{serial}/sign").text
        values = values_of(page)
        for name, value in (answers | {"amendment": "Looked again"}).items():
            values[name] = value
        draft = phone.client.get(f"/examinations/{serial}/draft", query_string=values).text
        phone.form = SigningForm(serial, values, first_paragraph(draft), re.search(r"Sign as (\w+)", page)[1])
        self.swap_if_it_is_of(serial)

    @rule(number=PHONE)
    def tap_sign(self, number):
        if not (form := (phone := self.phones[number]).form):
            return
        had = len(self.results(form.serial))
        page = phone.submit(f"/examinations/{form.serial}/sign", form.values)
        if added := self.results(form.serial)[had:]:
            happened["results"] += 1
            assert [(self.summary(signed), signed.reader) for signed in added] == [(form.draft, form.reader)]
            self.signed[form.serial, had] = added[0]
            its_own = self.rows(
                """SELECT suspects.id FROM suspects JOIN fields ON fields.id = field_id
                   JOIN slides ON slides.id = slide_id WHERE examination_id = ?""",
                form.serial,
            )
            self.evidence |= {suspect for (suspect,) in its_own if self.verdicts.get(suspect) == "confirmed"}
            self.swap_if_it_is_of(form.serial)
        elif 'id="result-form"' in page.text:
            happened["forms shown again"] += 1
            values = values_of(page.text)
            # An outcome that the reader left as it stood follows a result that a colleague has signed since.
            signed_since = had > int(form.values["replaces"])
            assert signed_since or values["outcome"] == form.values["outcome"], "the reader's answers were dropped"
            draft = first_paragraph(page.text[page.text.index('id="draft"') :])
            phone.form = SigningForm(form.serial, values, draft, re.search(r"Sign as (\w+)", page.text)[1])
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
        serial = self.pick(choice, "SELECT id FROM examinations")
        had = len(self.results(serial))
        details = {
            "patient_code": next(self.codes),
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
        query = "SELECT DISTINCT examination_id, width FROM fields JOIN slides ON slides.id = slide_id"
        assert [(serial, width) for serial, width in self.rows(query) if width != width_of(serial)] == []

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


def test_a_bad_day_mixes_up_no_patient_and_loses_nothing():
    ends_at_s = time.monotonic() + 60 * float(os.environ.get("SMEARBOX_BAD_DAY_MINUTES", 0))
    # The daemon's threads make a run differ a little each time, so a failure is reported as it is, not shrunk.
    days = settings(
        max_examples=6,
        stateful_step_count=40,
        phases=[Phase.generate],
        derandomize=False,
        suppress_health_check=list(HealthCheck),
    )
    for number in itertools.count():
        run_state_machine_as_test(seed(number)(lambda: BadDay()), settings=days)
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
        assert (happened["forms shown again"] - shown_again, len(day.results(1))) == (1, 2)
        day.every_field_shows_its_own_patients_film()
        day.every_decision_stands()
    finally:
        day.teardown()
