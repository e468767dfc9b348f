"""The pages that back the records up to the phone, and restore them from it."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from smearbox.records.backups.unpacking import BackupError
from smearbox.records.faults import StorageFault
from smearbox.records.pieces import Piece
from smearbox.web.office.reports import download
from smearbox.web.pieces import receive_piece
from smearbox.web.security import administrator, current_reader, expire_open_pages, expires_pages, upload_limit
from smearbox.web.services import services

blueprint = Blueprint("backups", __name__, url_prefix="/administration/backup")

PIECE_BYTES = 8 * 2**20
WHOLE_BYTES = 64 * 2**20


@blueprint.get("")
@administrator
def overview() -> ResponseReturnValue:
    return _page()


@blueprint.post("/download")
@administrator
def save() -> ResponseReturnValue:
    backup = services().station.backups.back_up(full=request.args.get("pictures") != "few", by=current_reader().name)
    return download(backup.content, backup.name, "application/gzip")


@blueprint.post("/kept")
@administrator
def note_kept() -> ResponseReturnValue:
    if services().station.backups.note_kept(by=current_reader().name):
        flash(gettext("The backup is recorded."), "good")
    else:
        flash(gettext("Save a backup first, and wait until its download is complete."), "bad")
    return redirect(url_for(".overview"))


@blueprint.put("/pieces")
@administrator
@upload_limit(PIECE_BYTES)
def receive() -> ResponseReturnValue:
    try:
        return receive_piece(services().station.backups.receive)
    except BackupError as error:
        return {"error": gettext(str(error))}, 422


@blueprint.post("/restore")
@administrator
@upload_limit(WHOLE_BYTES)
def check() -> ResponseReturnValue:
    """Check the file that comes with the form, or else the pieces that came before it."""
    backups = services().station.backups
    try:
        if upload := request.files.get("backup"):
            backups.receive(Piece(upload.stream, 0, request.content_length or 0))
        backups.check_upload()
    except BackupError as error:
        return _page(gettext(str(error))), 422
    return redirect(url_for(".preview"))


@blueprint.get("/confirm")
@administrator
def preview() -> ResponseReturnValue:
    station = services().station
    if (shown := station.backups.preview(by=current_reader().name)) is None:
        return redirect(url_for(".overview"))
    damaged = station.storage.fault is StorageFault.DAMAGED
    return render_template("administration/restore.html", preview=shown, damaged=damaged)


@blueprint.post("/confirm")
@administrator
@expires_pages
def restore() -> ResponseReturnValue:
    if not services().station.backups.restore(request.form.get("key", ""), by=current_reader().name):
        flash(gettext("Nothing was restored, because the register or the upload changed meanwhile."), "warn")
        return redirect(url_for(".preview"))
    expire_open_pages()
    flash(gettext("The backup is restored."), "good")
    return redirect(url_for("register.search"))


@blueprint.post("/discard")
@administrator
def discard() -> ResponseReturnValue:
    services().station.backups.discard_upload()
    return redirect(url_for(".overview"))


@blueprint.post("/replaced/<int:number>")
@administrator
def save_replaced(number: int) -> ResponseReturnValue:
    backup = services().station.backups.back_up_replaced(number, by=current_reader().name)
    return download(backup.content, backup.name, "application/gzip")


@blueprint.post("/replaced/<int:number>/delete")
@administrator
def delete_replaced(number: int) -> ResponseReturnValue:
    if request.form.get("sure"):
        services().station.backups.delete_replaced(number, by=current_reader().name)
    return redirect(url_for(".overview"))


def _page(problem: str | None = None) -> str:
    station = services().station
    readable = station.storage.fault is not StorageFault.DAMAGED
    return render_template(
        "administration/backup.html",
        missing=readable and station.backups.missing_pictures(),
        unblinds=readable and station.backups.would_unblind(current_reader().name),
        replaced=station.backups.replaced_registers(),
        problem=problem,
    )
