"""Installing a signed update from an administrator's phone."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from smearbox.appliance.helper_client import Action, HelperError
from smearbox.appliance.update_file import LARGEST_BYTES
from smearbox.translations import N_
from smearbox.web.box.parts import parts, require_box
from smearbox.web.security import administrator, audit, upload_limit

blueprint = Blueprint("box_update", __name__)


@blueprint.post("/box/update")
@administrator
@upload_limit(LARGEST_BYTES)
def install() -> ResponseReturnValue:
    upload = request.files.get("update")
    try:
        require_box().ask_helper(Action.UPDATE, upload.read() if upload else b"")
    except HelperError as error:
        flash(gettext(str(error)), "bad")
        return redirect(url_for("box.status"))
    audit(N_("Update uploaded"))
    return render_template("box/updating.html"), 202


@blueprint.before_app_request
def _record_nothing_on_trial() -> ResponseReturnValue | None:
    """Going back restores the database as it was before the update, so until then nothing may be acknowledged.

    The button counts nothing either: after a start, a phone must first say which slide is on the stage.
    """
    box = parts().box
    if not box or request.path == "/healthz" or request.endpoint == "static" or not box.releases.on_trial:
        return None
    if request.path.startswith("/api/"):
        return {"error": gettext("The box is trying an update. Wait two minutes.")}, 503
    return render_template("box/updating.html"), 503
