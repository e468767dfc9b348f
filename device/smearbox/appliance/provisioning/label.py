"""The label for the side of the box: one QR code joins its Wi-Fi, and the other opens its page."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from ipaddress import IPv4Interface

import segno
from reportlab.lib.pagesizes import A4
from reportlab.lib.units import mm
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase.pdfmetrics import registerFont, stringWidth
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas
from segno.helpers import make_wifi_data

from smearbox.appliance.layout import HOTSPOT_ADDRESS
from smearbox.appliance.provisioning.box_settings import BoxSettings
from smearbox.translations import N_
from smearbox.translations.catalogue import translations_for

_FONT = "Label"
_COLUMN, _HEIGHT, _CODE, _MARGIN, _GAP = 46 * mm, 66 * mm, 38 * mm, 10 * mm, 4 * mm


@dataclass(frozen=True)
class _Panel:
    heading: str
    code: str
    lines: Sequence[str]


def page_url(address: str = HOTSPOT_ADDRESS) -> str:
    return f"http://{IPv4Interface(address).ip}/"


def labels_pdf(boxes: Sequence[BoxSettings]) -> bytes:
    """A4 pages of labels, to cut out. None holds the password of a clinic's own Wi-Fi."""
    registerFont(TTFont(_FONT, str(files("smearbox.reports") / "fonts/DejaVuSans.ttf")))
    file = io.BytesIO()
    page = Canvas(file, pagesize=A4)
    page.setTitle(boxes[0].name if len(boxes) == 1 else "smearbox")
    left, top = _MARGIN, A4[1] - _MARGIN
    for box in boxes:
        panels = _panels(box)
        width = _COLUMN * len(panels)
        if left + width > A4[0] - _MARGIN:
            left, top = _MARGIN, top - _HEIGHT - _GAP
        if top - _HEIGHT < _MARGIN:
            page.showPage()
            top = A4[1] - _MARGIN
        page.saveState()
        page.translate(left, top - _HEIGHT)
        page.roundRect(0, 0, width, _HEIGHT, 3 * mm)
        _write(page, box.clinic or "smearbox", width, 59 * mm, size=13)
        for panel in panels:
            _draw(page, panel)
            page.translate(_COLUMN, 0)
        page.restoreState()
        left += width + _GAP
    page.save()
    return file.getvalue()


def _panels(box: BoxSettings) -> list[_Panel]:
    gettext = translations_for(box.language or "en").gettext
    wifi = make_wifi_data(box.name, box.password, security="WPA")
    panels = [
        _Panel(gettext(N_("1. Join the Wi-Fi")), wifi, (box.name, box.password)),
        _Panel(gettext(N_("2. Open the page")), page_url(), (page_url(),)),
    ]
    if box.clinic_wifi_address:
        url = page_url(box.clinic_wifi_address)
        panels.append(_Panel(gettext(N_("On the clinic's Wi-Fi")), url, (url, box.clinic_wifi_name)))
    return panels


def _draw(page: Canvas, panel: _Panel) -> None:
    picture = io.BytesIO()
    segno.make_qr(panel.code, error="m", encoding="utf-8").save(picture, kind="png", scale=12)
    page.drawImage(ImageReader(picture), (_COLUMN - _CODE) / 2, 13 * mm, _CODE, _CODE)
    for text, y in zip((panel.heading, *panel.lines), (52 * mm, 9 * mm, 4 * mm), strict=False):
        _write(page, text, _COLUMN, y, size=11)


def _write(page: Canvas, text: str, width: float, y: float, *, size: float) -> None:
    """Centre a line in `width`, and make it smaller if it would not fit."""
    page.setFont(_FONT, min(size, (width - 4 * mm) / max(stringWidth(text, _FONT, 1), 1)))
    page.drawCentredString(width / 2, y, text)
