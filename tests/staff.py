"""Use a box that has real accounts, as a browser would."""

import io
import re

from smearbox.records.accounts import add_reader, hash_pin

PIN = "2580"


class Visitor:
    """A browser with cookies of its own, which sends the CSRF token of the last page that it saw."""

    def __init__(self, box):
        self.client = box.app.test_client()
        self.token = None
        self.get("/first-use")

    def get(self, path, **options):
        return self._seen(self.client.get(path, headers={"Accept": "text/html"}, **options))

    def _seen(self, response):
        if response.mimetype == "text/html" and (found := re.search(r'csrf-token" content="(.+?)"', response.text)):
            self.token = found[1]
        return response

    def post(self, path, **form):
        return self._seen(self.client.post(path, data={"csrf_token": self.token, **form}, follow_redirects=True))

    def sign_in(self, name, pin=PIN):
        return self.post("/sign-in", name=name, pin=pin)

    @property
    def signed_in(self):
        return self.client.get("/api/bench").status_code == 200


def add_account(database, name, pin=PIN, *, administrator=False):
    with database.write() as connection:
        add_reader(connection, name, hash_pin(pin), administrator=administrator)


def signed_in(box, name="Ama", *, administrator=True):
    if not box.station.staff.find(name):
        add_account(box.database, name, administrator=administrator)
    visitor = Visitor(box)
    assert visitor.sign_in(name).status_code == 200
    return visitor


def hidden_fields(page):
    return dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', page.text))


def upload_backup(visitor, backup):
    return visitor.post("/administration/backup/restore", backup=(io.BytesIO(backup), "backup.tar.gz"))


def restore(visitor, backup):
    """Upload a backup, and say yes to restoring it."""
    return visitor.post("/administration/backup/confirm", key=hidden_fields(upload_backup(visitor, backup))["key"])


def every_route(app):
    """Each rule and method, with 1, or the first choice, for whatever the path leaves open."""
    for rule in app.url_map.iter_rules():
        path = re.sub(r"<any\((\w+).*?>", r"\1", rule.rule)
        for method in sorted(rule.methods - {"HEAD", "OPTIONS"}):
            yield rule.endpoint, method, re.sub(r"<.*?>", "1", path)
