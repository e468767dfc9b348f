"""The pages that try a model bundle, install it and go back, and that show what the models have learnt."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from smearbox.exam.own_check import PARASITES_TO_CHECK
from smearbox.exam.terms import Film
from smearbox.vision.bundle import MAX_BUNDLE_BYTES, BundleError
from smearbox.web.language import current_language
from smearbox.web.security import administrator, current_reader, upload_limit
from smearbox.web.services import services

blueprint = Blueprint("bundles", __name__, url_prefix="/administration/models")


@blueprint.get("")
@administrator
def overview() -> ResponseReturnValue:
    return _page()


@blueprint.post("/try")
@administrator
@upload_limit(MAX_BUNDLE_BYTES)
def try_upload() -> ResponseReturnValue:
    if not (upload := request.files.get("bundle")):
        return _page(gettext("Choose a model file.")), 422
    try:
        tried = services().station.installer.try_bundle(upload.read(), by=current_reader().name)
    except BundleError as error:
        # The libraries that read a bundle name its faults in English only.
        cause = error if current_language() == "en" else gettext("It is damaged, or is no model for this release.")
        return _page(gettext("This file cannot be used as a model. %(cause)s", cause=cause)), 422
    page = render_template(
        "administration/trial.html",
        bundle=tried.bundle,
        new=tried.new,
        in_use=tried.in_use,
        refusal=tried.objection and gettext(tried.objection),
    )
    return page, 422 if tried.objection else 200


@blueprint.post("/install")
@administrator
def install() -> ResponseReturnValue:
    if not services().station.installer.install(request.form.get("sha256", ""), by=current_reader().name):
        return _page(gettext("Choose a model file.")), 409
    flash(gettext("The new model is in use."), "good")
    return redirect(url_for(".overview"))


@blueprint.post("/<any(thick, thin):film>/restore")
@administrator
def restore(film: str) -> ResponseReturnValue:
    if services().station.installer.go_back(Film(film), request.form.get("in_use", ""), by=current_reader().name):
        flash(gettext("The former model is in use again."), "good")
    return redirect(url_for(".overview"))


@blueprint.post("/<any(thick, thin):film>/unlearn")
@administrator
def unlearn(film: str) -> ResponseReturnValue:
    if services().station.learning.undo(Film(film), request.form.get("in_use", ""), by=current_reader().name):
        flash(gettext("What the model learnt last is undone."), "good")
    return redirect(url_for(".overview"))


@blueprint.post("/<any(thick, thin):film>/learning/<any(on, off):position>")
@administrator
def switch_learning(film: str, position: str) -> ResponseReturnValue:
    services().station.learning.switch(Film(film), on=position == "on", by=current_reader().name)
    return redirect(url_for(".overview"))


def _page(problem: str | None = None) -> str:
    in_use = [services().station.installer.in_use(film) for film in Film]
    learning = {film: services().station.learning.state(film) for film in Film}
    return render_template(
        "administration/models.html", in_use=in_use, learning=learning, to_check=PARASITES_TO_CHECK, problem=problem
    )
