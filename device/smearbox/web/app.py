"""The Flask app factory."""

from collections.abc import Collection

from flask import Flask
from werkzeug.routing import IntegerConverter

from smearbox.reports import words
from smearbox.vision.frame_gates import FOCUS_NEEDED
from smearbox.web import api, blinding, box, faults, language, messages, office, pages, security
from smearbox.web.services import Services


class _RowId(IntegerConverter):
    """No larger than SQLite can be asked about."""

    regex = r"[0-9]{1,15}"


def create_app(services: Services, *, default_language: str | None = None, host_names: Collection[str] = ()) -> Flask:
    app = Flask(__name__)
    app.extensions["smearbox"] = services
    app.url_map.converters["int"] = _RowId
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.globals.update(
        words=words, messages=messages, focus_needed=FOCUS_NEEDED, simulated=services.station.simulated
    )

    security.install(app, services, host_names)
    language.install(app, default_language)
    box.install(app, services)
    for blueprint in (faults.blueprint, blinding.blueprint, *api.blueprints, *pages.blueprints, *office.blueprints):
        app.register_blueprint(blueprint)
    return app
