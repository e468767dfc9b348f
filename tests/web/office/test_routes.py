"""Every route of the app, whoever added it."""

import itertools
import re
from pathlib import Path

import pytest

import smearbox.web
from registers import enter, positive
from staff import Visitor, every_route, signed_in
from stations import running

# To make a route public is to add it here.
PUBLIC = {
    "static",
    "faults.health",
    "faults.damaged",
    "language.change",
    *("sign_in.form", "sign_in.sign_out", "sign_in.issue_token", "sign_in.keep_unsent"),
    *("first_use.claim", "first_use.press", "first_use.claim_by_script", "first_use.redeem_by_script"),
}
CODE = "ZX-SECRET"


@pytest.fixture
def busy_box(box, ama):
    """A slide is on the stage with a field and its picture, and another is signed."""
    box.client.environ_base["HTTP_AUTHORIZATION"] = "Bearer " + box.post("/sign-in", name="Ama", pin="2580")["token"]
    box.press(box.start(CODE))
    enter(box.database, CODE, positive())
    assert CODE in ama.get("/").text
    return box


def test_no_route_shows_a_stranger_any_patient_data(busy_box):
    stranger, answered = Visitor(busy_box), set()
    for endpoint, method, path in every_route(busy_box.app):
        response = stranger.client.open(path, method=method, headers={"X-CSRFToken": stranger.token})
        assert CODE.encode() not in response.data + str(response.headers).encode(), path
        if endpoint not in PUBLIC:
            assert response.status_code == 401 or response.location.startswith("/sign-in"), path
        answered.add(endpoint)
    assert answered > PUBLIC


def test_the_administrators_routes_are_closed_to_a_reader(busy_box):
    reader, closed = signed_in(busy_box, "Kofi", administrator=False), set()
    for _endpoint, method, path in every_route(busy_box.app):
        if path.startswith(("/administration", "/reports/training", "/box/update")):
            response = reader.client.open(path, method=method, headers={"X-CSRFToken": reader.token})
            assert response.status_code == 403, path
            closed.add(path)
    assert {"/administration/backup/download", "/administration/models/install", "/administration/readers"} < closed


def test_no_route_changes_anything_without_the_csrf_token(busy_box, ama):
    for endpoint, method, path in every_route(busy_box.app):
        if method != "GET" and endpoint not in PUBLIC - {"language.change", "sign_in.form", "first_use.claim"}:
            for headers in ({}, {"X-CSRFToken": "wrong"}, {"X-CSRFToken": ama.token, "Origin": "http://other.test"}):
                response = ama.client.open(path, method=method, headers=headers)
                assert (response.status_code, "out of date" in response.text) == (400, True), path


def test_no_get_changes_the_bench_or_any_record_but_the_audit_trail_of_downloads(busy_box, ama):
    def state():
        with busy_box.database.read() as connection:
            rows = [row for row in connection.iterdump() if not row.startswith('INSERT INTO "audit"')]
        return rows, busy_box.station.feed.state, busy_box.station.set_up.draft

    kofi = signed_in(busy_box, "Kofi")
    ama.post("/quality/draw", month="2026-03")
    before, answered = state(), set()
    assert before[1].on_stage.identified
    for visitor, (endpoint, method, path) in itertools.product((ama, kofi), every_route(busy_box.app)):
        for each in {path, path.replace("/1", "/2")} if method == "GET" else ():
            if visitor.get(each).status_code == 200:
                answered.add(endpoint)
            assert state() == before, each
    assert {"examinations.sign", "setup.overview", "quality.second_read", "reports.pdf"} < answered


def test_no_route_answers_to_a_strangers_host_name(busy_box):
    for _endpoint, method, path in every_route(busy_box.app):
        response = busy_box.client.open(path, method=method, headers={"Host": "other.test"})
        assert (response.status_code, "that name" in response.text) == (400, True), path


@pytest.mark.parametrize("host", ["localhost:8080", "LOCALHOST.", "10.42.0.1", "[::1]:80"])
def test_an_address_passes_the_host_check(box, host):
    assert box.client.get("/healthz", headers={"Host": host}).status_code == 200


def test_every_page_works_for_an_administrator_under_a_strict_policy_and_is_not_cached(busy_box, ama):
    for endpoint, method, path in every_route(busy_box.app):
        if method == "GET" and endpoint != "static":
            response = ama.get(path)
            assert response.status_code < 500, path
            assert response.headers["Content-Security-Policy"].startswith("default-src 'self';"), path
            assert response.headers["Cache-Control"] == "no-store", path


def test_no_template_needs_what_the_policy_forbids():
    for template in (Path(smearbox.web.__file__).parent / "templates").rglob("*.html"):
        inline = re.search(
            r"<style|\sstyle=|<[^>]*\son[a-z]+=|<script(?![^>]*\b(src=|application/json))", template.read_text()
        )
        assert not inline, template


def test_a_route_added_later_is_closed_without_asking(tmp_path):
    with running(tmp_path, demo=False) as box:
        box.app.add_url_rule("/new", "new", lambda: "patient data")
        assert box.client.get("/new").location == "/sign-in?next=/new"


def test_a_large_request_is_refused_unread(ama):
    response = ama.post("/pin", pin="1" * 2**20)
    assert (response.status_code, "the limit is 1 MB" in response.text) == (413, True)


def test_the_demo_needs_no_sign_up_but_still_refuses_another_sites_forms(tmp_path):
    with running(tmp_path, demo=True) as box:
        assert box.client.get("/administration").status_code == 200
        assert box.client.post("/language", data={"language": "fr"}).status_code == 302
        assert box.client.post("/quality/draw", headers={"Origin": "http://other.test"}).status_code == 400
