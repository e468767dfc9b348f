"""The patient's report: one A4 page, in the reader's language."""

import functools
import io
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from xml.sax.saxutils import escape

from flask_babel import gettext
from reportlab.lib import colors
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.platypus import Flowable, HRFlowable, Image, KeepInFrame, Paragraph, SimpleDocTemplate, Spacer, Table

from smearbox.exam.thresholds import Thresholds
from smearbox.records.examinations import Examination
from smearbox.records.results import SignedResult
from smearbox.reports import words

CROPS = 6

_MARGIN = 18 * mm
_WIDTH = A4[0] - 2 * _MARGIN
_LATEST_AMENDMENTS = 5
_REGULAR, _BOLD = "DejaVuSans", "DejaVuSans-Bold"
_GREY = colors.HexColor("#555555")


def report_pdf(
    examination: Examination,
    results: Sequence[SignedResult],
    crops: Sequence[bytes],
    *,
    clinic: str,
    thresholds: Thresholds,
) -> bytes:
    """`results` is oldest first, and `crops` are JPEGs of confirmed parasites."""
    signed, title = results[-1], gettext("Malaria microscopy report")
    parts: list[Flowable] = [_text(title, 18, bold=True), _text(clinic, 11, grey=True), _rule()]
    if examination.simulated:
        parts += [_banner(gettext("SIMULATED SLIDE: not a patient's result"), 12), Spacer(0, 4 * mm)]
    parts += [_facts(words.patient_facts(examination)), Spacer(0, 5 * mm)]
    headline = " · ".join(
        filter(None, [words.headline(signed.result), words.listed(signed.result.species, words.SPECIES)])
    )
    parts += [_banner(headline, 18, *_notes(results, thresholds)), Spacer(0, 4 * mm)]
    parts.append(_facts(words.result_facts(signed)))
    if crops and signed.result.outcome.has_parasites:
        parts += [_rule(), _text(gettext("Parasites that a reader confirmed"), 10, bold=True), _gallery(crops)]
    if amendments := _amendments(results):
        parts += [_rule(), _text(gettext("Amendments"), 10, bold=True), *(_text(line, 9) for line in amendments)]
    parts += [_rule(), _text(gettext(words.CAUTION), 8, grey=True)]

    file = io.BytesIO()
    margins = {f"{side}Margin": _MARGIN for side in ("left", "right", "top", "bottom")}
    page = SimpleDocTemplate(file, pagesize=A4, title=title, author="smearbox", **margins)  # type: ignore[arg-type]
    page.build([KeepInFrame(0, 0, parts, mode="shrink")])
    return file.getvalue()


def _notes(results: Sequence[SignedResult], thresholds: Thresholds) -> list[str]:
    notes = []
    if density := results[-1].density:
        notes.append(words.density_text(density))
        if alert := words.alert(density, thresholds):
            notes.append(alert)
    if any(signed.amendment for signed in results):
        notes.append(gettext("Amended: this replaces the earlier report."))
    return notes


def _amendments(results: Sequence[SignedResult]) -> list[str]:
    return [
        gettext(
            "%(when)s, %(reader)s: %(why)s (before: %(former)s)",
            when=words.moment(later.signed_at),
            reader=later.reader,
            why=later.amendment,
            former=", ".join([words.headline(former.result), *map(words.density_text, filter(None, [former.density]))]),
        )
        for former, later in pairwise(results)
        if later.amendment
    ][-_LATEST_AMENDMENTS:]


def _facts(facts: Sequence[tuple[str, str]]) -> Table:
    rows = [[_text(name, 10, grey=True), _text(value, 10)] for name, value in facts]
    style = [("VALIGN", (0, 0), (-1, -1), "TOP"), ("LEFTPADDING", (0, 0), (-1, -1), 0)]
    return Table(rows, ["30%", "70%"], style=style)


def _banner(headline: str, size: int, *notes: str) -> Table:
    """A frame and no fill, for a clinic's black-and-white printer."""
    lines = [_text(headline, size, bold=True), *(_text(note, 13) for note in notes)]
    padding = [(f"{side}PADDING", (0, 0), (-1, -1), 9) for side in ("LEFT", "TOP", "BOTTOM")]
    return Table([[lines]], ["100%"], style=[("BOX", (0, 0), (-1, -1), 1.5, colors.black), *padding])


def _gallery(crops: Sequence[bytes]) -> Table:
    step = (_WIDTH - 4 * mm) / CROPS
    row = [Image(io.BytesIO(crop), step - 2 * mm, step - 2 * mm) for crop in crops]
    return Table([row], step, hAlign="LEFT", style=[("LEFTPADDING", (0, 0), (-1, -1), 0)])


def _rule() -> HRFlowable:
    return HRFlowable(width="100%", color=colors.lightgrey, spaceBefore=3 * mm, spaceAfter=3 * mm)


def _text(text: str, size: int, *, bold: bool = False, grey: bool = False) -> Paragraph:
    font = _font(_BOLD if bold else _REGULAR)
    # A letter that the font lacks would print as a blank, and two patients' codes could then look alike.
    printable = "".join(
        letter if ord(letter) in font.face.charToGlyph else f"[U+{ord(letter):04X}]"
        for letter in unicodedata.normalize("NFC", " ".join(text.split()))
    )
    colour = _GREY if grey else colors.black
    style = ParagraphStyle("", fontName=font.fontName, fontSize=size, leading=size * 1.35, textColor=colour)
    return Paragraph(escape(printable), style)


@functools.cache
def _font(name: str) -> TTFont:
    """The PDF's built-in fonts have no ɗ, ɛ or ŋ."""
    font = TTFont(name, Path(__file__).with_name("fonts") / f"{name}.ttf")
    pdfmetrics.registerFont(font)
    return font
