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

from smearbox.appliance.box_settings import BoxSettings
from smearbox.appliance.layout import HOTSPOT_ADDRESS
from smearbox.translations import N_
from smearbox.translations.catalogue import translations_for

_FONT = "Label"
_COLUMN, _HEIGHT, _CODE, _MARGIN = 48 * mm, 62 * mm, 38 * mm, 20 * mm


@dataclass(frozen=True)
class _Panel:
    heading: str
    code: str
    lines: Sequence[str]


def page_url(address: str = HOTSPOT_ADDRESS) -> str:
    return f"http://{IPv4Interface(address).ip}/"


def label_pdf(settings: BoxSettings) -> bytes:
    """An A4 page with the label in its corner, to cut out. It never holds the password of the clinic's own Wi-Fi."""
    registerFont(TTFont(_FONT, str(files("smearbox.reports") / "fonts/DejaVuSans.ttf")))
    gettext = translations_for(settings.language or "en").gettext
    wifi = make_wifi_data(settings.name, settings.password, security="WPA")
    panels = [
        _Panel(gettext(N_("1. Join the Wi-Fi")), wifi, (settings.name, settings.password)),
        _Panel(gettext(N_("2. Open the page")), page_url(), (page_url(),)),
    ]
    if settings.clinic_wifi_address:
        url = page_url(settings.clinic_wifi_address)
        panels.append(_Panel(gettext(N_("On the clinic's Wi-Fi")), url, (url, settings.clinic_wifi_name)))
    file = io.BytesIO()
    page = Canvas(file, pagesize=A4)
    page.setTitle(settings.name)
    page.translate(_MARGIN, A4[1] - _MARGIN - _HEIGHT)
    page.roundRect(0, 0, _COLUMN * len(panels), _HEIGHT, 3 * mm)
    for panel in panels:
        _draw(page, panel)
        page.translate(_COLUMN, 0)
    page.save()
    return file.getvalue()


def _draw(page: Canvas, panel: _Panel) -> None:
    picture = io.BytesIO()
    segno.make_qr(panel.code, error="m", encoding="utf-8").save(picture, kind="png", scale=12)
    page.drawImage(ImageReader(picture), (_COLUMN - _CODE) / 2, 14 * mm, _CODE, _CODE)
    for text, y in zip((panel.heading, *panel.lines), (54 * mm, 10 * mm, 5 * mm), strict=False):
        page.setFont(_FONT, min(11, (_COLUMN - 4 * mm) / max(stringWidth(text, _FONT, 1), 1)))
        page.drawCentredString(_COLUMN / 2, y, text)
