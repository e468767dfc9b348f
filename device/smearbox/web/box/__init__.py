"""The box's own pages: its status, its clock, shutting down, and updates."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from flask import Flask

from smearbox.appliance.host import Box, Host
from smearbox.appliance.probes import answering_probes
from smearbox.hardware.button import Button
from smearbox.web.box import clock, status, update
from smearbox.web.box.parts import Parts


def init_app(
    app: Flask, *, host: Host, data_dir: Path, buttons: Sequence[Button], health: Callable[[], Mapping[str, str]]
) -> None:
    app.extensions["box"] = Parts(host, data_dir, buttons, health)
    for module in (status, clock, update):
        app.register_blueprint(module.blueprint)
    if isinstance(host, Box):
        app.wsgi_app = answering_probes(app.wsgi_app)  # type: ignore[assignment]
