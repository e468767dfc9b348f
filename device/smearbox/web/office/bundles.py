"""Try a model bundle, install it, and go back to the former one."""

import threading
from pathlib import Path

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from smearbox.exam.terms import Film
from smearbox.records.bundles import InstalledBundles
from smearbox.records.register import half_read_serials
from smearbox.records.reviewed import reviewed_fields
from smearbox.station.trial import MOST_FIELDS, objection, try_detector
from smearbox.translations import N_
from smearbox.vision.bundle import MAX_BUNDLE_BYTES, Bundle, BundleError, load_bundle
from smearbox.vision.detector import Detector
from smearbox.web.security import administrator, audit, upload_limit
from smearbox.web.services import services

blueprint = Blueprint("bundles", __name__, url_prefix="/administration/models")

_FIELDS_PER_SLIDE = 4
_one_candidate = threading.Lock()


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
    bundles, pictures = _bundles(), services().pictures
    with _one_candidate:
        bundles.receive(upload.read())
        try:
            bundle = load_bundle(bundles.upload)
            fields = reviewed_fields(
                services().database, bundle.card.film, limit=MOST_FIELDS, per_slide=_FIELDS_PER_SLIDE
            )
            new = try_detector(Detector(bundle), fields, pictures)
        except BundleError as error:
            return _page(gettext("This file cannot be used as a model. %(cause)s", cause=error)), 422
        present = _readable(bundles.path(bundle.card.film))
        in_use = try_detector(Detector(present), fields, pictures) if present else None
        refusal = objection(new, in_use)
        if not refusal:
            bundles.approve_upload()
    audit(N_("Model tried"), bundle.sha256[:12])
    page = render_template(
        "administration/trial.html",
        bundle=bundle,
        new=new,
        in_use=in_use,
        refusal=refusal and gettext(refusal),
    )
    return page, 422 if refusal else 200


@blueprint.post("/install")
@administrator
def install() -> ResponseReturnValue:
    bundles = _bundles()
    with _one_candidate, services().station.paused():
        bundle = _readable(bundles.approved)
        if bundle is None or bundle.sha256 != request.form.get("sha256"):
            return _page(gettext("Choose a model file.")), 409
        if _may_change(bundle.card.film):
            bundles.install_approved(bundle.card.film)
            audit(N_("Model installed"), bundle.sha256[:12])
            flash(gettext("The new model is in use."), "good")
    return redirect(url_for(".overview"))


@blueprint.post("/<any(thick, thin):film>/restore")
@administrator
def restore(film: str) -> ResponseReturnValue:
    bundles = _bundles()
    with services().station.paused():
        # The page names what it showed, so that a second tap does not go back twice.
        if bundles.path(Film(film)).name == request.form.get("in_use") and _may_change(Film(film)):
            bundles.restore_former(Film(film))
            audit(N_("Former model restored"), film)
            flash(gettext("The former model is in use again."), "good")
    return redirect(url_for(".overview"))


def _may_change(film: Film) -> bool:
    """One model reads the whole of a slide. A damaged one can always be replaced."""
    waiting = half_read_serials(services().database, film)
    if waiting and _readable(_bundles().path(film)):
        serials = ", ".join(f"#{serial}" for serial in waiting)
        flash(gettext("First sign the slides that the present model began: %(serials)s.", serials=serials), "bad")
        return False
    return True


def _page(problem: str | None = None) -> str:
    bundles = _bundles()
    in_use = [(film, bundles.path(film), _readable(bundles.path(film)), bundles.installed(film)) for film in Film]
    return render_template("administration/models.html", in_use=in_use, problem=problem)


def _readable(path: Path) -> Bundle | None:
    try:
        return load_bundle(path)
    except BundleError:
        return None


def _bundles() -> InstalledBundles:
    return InstalledBundles(services().data_dir)
