"""The first page: the slide on the stage, or the form that starts one."""

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import lazy_gettext
from wtforms import BooleanField
from wtforms.widgets import HiddenInput

from smearbox.station.bench.slides import AlreadyOpenError, StageTakenError, StartConsent
from smearbox.web.blinding import as_seen
from smearbox.web.display import display
from smearbox.web.forms import StartForm
from smearbox.web.inputs import NumberField
from smearbox.web.security import current_phone, current_reader
from smearbox.web.services import services

blueprint = Blueprint("bench", __name__)


class _StartPageForm(StartForm):
    """A page may have stood open for hours, so it says what it told the reader."""

    parks = NumberField(whole=True, widget=HiddenInput())
    another = BooleanField(lazy_gettext("No, this is another slide with the same code"))

    def consent(self) -> StartConsent:
        return StartConsent(int(self.parks.data) if self.parks.data else None, self.another.data, current_phone())


@blueprint.get("/")
def home() -> ResponseReturnValue:
    on_stage = as_seen(services().station.feed.state).on_stage
    if on_stage is None:
        return start()
    if services().station.feed.state.photos_only:
        return redirect(url_for("photos.add", slide_id=on_stage.assessed.slide.id))
    return _page("bench/count.html" if on_stage.identified else "bench/identify.html")


@blueprint.route("/start", methods=["GET", "POST"])
def start() -> ResponseReturnValue:
    if request.method != "POST":
        code = f"DEMO-{services().station.slides.next_serial()}" if services().demo else ""
        return _page("bench/start.html", form=_StartPageForm(patient_code=code))
    form = _StartPageForm(request.form)
    try:
        if not (form.validate() and (serial := form.start(form.consent()))):
            return _page("bench/start.html", form=form), 422
    except AlreadyOpenError as error:
        return _page("bench/start.html", form=form, already_open=error.examinations), 409
    except StageTakenError:
        return _page("bench/start.html", form=form, stage_taken=True), 409
    return redirect(url_for(".home") if form.film.data else url_for("examinations.sign", serial=serial))


def _page(template: str, **context: object) -> str:
    bench, waiting = services().station.feed.state, services().station.slides.waiting(current_reader().name)
    return render_template(template, bench=bench, display=display(as_seen(bench)), waiting=waiting, **context)
