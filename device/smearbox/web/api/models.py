"""The models in use, with all that the box has learnt."""

from flask import Blueprint, Response, request
from flask.typing import ResponseReturnValue

from smearbox.exam.terms import Film
from smearbox.web.security import administrator
from smearbox.web.services import services

blueprint = Blueprint("models_api", __name__, url_prefix="/api/models")


@blueprint.get("/<any(thick, thin):film>.zip")
@administrator
def bundle(film: str) -> ResponseReturnValue:
    headers = {"Content-Disposition": f"attachment; filename={film}.zip"}
    content = services().station.learning.bundle_file(Film(film), request.args.get("sha256"))
    return Response(content, headers=headers, mimetype="application/zip")
