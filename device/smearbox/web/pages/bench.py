"""The form that starts a slide, and each slide's own page at the microscope."""

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import lazy_gettext
from wtforms import BooleanField
from wtforms.widgets import HiddenInput

from smearbox.station.bench.slides import AlreadyOpenError, StageTakenError, StartConsent
from smearbox.station.bench.state import BenchState
from smearbox.station.sources import Source, SourceKind
from smearbox.web.blinding import as_seen
from smearbox.web.display import display
from smearbox.web.forms import StartForm
from smearbox.web.inputs import NumberField
from smearbox.web.security import current_hand
from smearbox.web.services import services

blueprint = Blueprint("bench", __name__)


class _StartPageForm(StartForm):
    """A page may have stood open for hours, so it says what it told the reader."""

    parks = NumberField(whole=True, widget=HiddenInput())
    another = BooleanField(lazy_gettext("No, this is another slide with the same code"))
    photos = BooleanField(lazy_gettext("Count from this phone's photos"))

    def consent(self) -> StartConsent:
        return StartConsent(int(self.parks.data) if self.parks.data else None, self.another.data)


@blueprint.app_template_global()
def bench_now() -> BenchState:
    return services().station.feed.state


blueprint.add_app_template_global(current_hand)


@blueprint.get("/")
def home() -> ResponseReturnValue:
    """Whichever page this shows takes its own address, so that loading it again never shows another patient."""
    bench = as_seen(bench_now())
    return slide(bench.on_stage.assessed.slide.id) if bench.on_stage and not bench.photos_only else start()


@blueprint.get("/slides/<int:slide_id>")
def slide(slide_id: int) -> ResponseReturnValue:
    bench = bench_now()
    address = url_for(".slide", slide_id=slide_id)
    if (on_stage := bench.on_stage) and on_stage.assessed.slide.id == slide_id and not bench.photos_only:
        return _page("bench/count.html" if on_stage.identified else "bench/identify.html", bench, address)
    case, assessed = services().slide(slide_id)
    if not case.examination.open:
        return redirect(url_for("examinations.show", serial=case.examination.serial))
    if bench.photos_only or Source(assessed.slide.set_up or "").kind is SourceKind.PHONE:
        return redirect(url_for("photos.add", slide_id=slide_id))
    return _page("bench/parked.html", bench, address, examination=case.examination, assessed=assessed)


@blueprint.route("/start", methods=["GET", "POST"])
def start() -> ResponseReturnValue:
    if request.method != "POST":
        code = f"DEMO-{services().station.slides.next_serial()}" if services().demo else ""
        return _start_page(_StartPageForm(patient_code=code))
    form = _StartPageForm(request.form)
    on_stage = not (form.photos.data or bench_now().photos_only)
    try:
        if not (form.validate() and (serial := form.start(form.consent(), on_stage=on_stage))):
            return _start_page(form), 422
    except AlreadyOpenError as error:
        return _start_page(form, already_open=error.examinations, on_stage=on_stage), 409
    except StageTakenError:
        return _start_page(form, stage_taken=True), 409
    for assessed in services().case(serial).slides:
        if assessed.slide.film == form.film.data:
            return redirect(url_for(".slide" if on_stage else "photos.add", slide_id=assessed.slide.id))
    return redirect(url_for("examinations.sign", serial=serial))


def _start_page(form: _StartPageForm, **context: object) -> str:
    disputed = services().station.opinions.disputed(current_hand().reader)
    return _page("bench/start.html", bench_now(), url_for(".start"), form=form, disputed=disputed, **context)


def _page(template: str, bench: BenchState, address: str, **context: object) -> str:
    waiting, shown = services().station.slides.waiting(current_hand().reader), display(as_seen(bench))
    return render_template(template, bench=bench, address=address, display=shown, waiting=waiting, **context)
