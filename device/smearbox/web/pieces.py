"""The request that brings a piece of a photo, a video or a backup. static/upload.js sends it."""

from collections.abc import Callable

from flask import abort, request
from flask_babel import gettext

from smearbox.records.pieces import Piece


def receive_piece(receive: Callable[[Piece], int]) -> dict[str, int]:
    """Pass the piece on, and answer with the bytes that have been received, from which to go on."""
    length = request.content_length or 0
    piece = Piece(request.stream, _bytes("offset", 0), _bytes("size", length))
    if piece.offset + length > piece.size:
        abort(422, gettext("A piece must end within its file's size."))
    return {"received": receive(piece), "size": piece.size}


def _bytes(parameter: str, default: int) -> int:
    value = request.args.get(parameter, str(default))
    if not (value.isascii() and value.isdigit() and len(value) < 20):
        abort(422, gettext("%(name)s must be a number of bytes.", name=parameter))
    return int(value)
