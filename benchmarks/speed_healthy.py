"""What a negative slide costs in multiply-adds, with as many proposals as real validation film gives."""

from real_fields import real_fields
from smearbox.cli.markdown import markdown_table
from smearbox.exam.terms import STANDARD_FIELD_MM2, Film, Label
from smearbox.vision.matching import match
from sweeps import shipped_detector

# No thick set has uninfected patients, so there the proposals on a labelled parasite are left out.
HEALTHY_SETS = ("thick/four-species", "thick/lacuna", "thin/chula", "thin/nih-phone", "thin/white-cells")
_AREA_MM2 = 100 * STANDARD_FIELD_MM2


def healthy_slide_table() -> str:
    rows = []
    for name in HEALTHY_SETS:
        card = shipped_detector(Film(name.split("/")[0])).bundle.card
        first = card.multiply_adds_per_px * _AREA_MM2 * 1e6 / card.um_per_px**2
        proposals = _false_proposals_per_mm2(name) * _AREA_MM2
        second = proposals * card.second_look.multiply_adds if card.second_look else 0
        rows.append([name, f"{proposals:,.0f}", *(f"{count / 1e9:.0f}" for count in (first, second, first + second))])
    return markdown_table(["100 healthy fields", "Proposals", "Lite-YOLO, G", "Second look, G", "Both, G"], rows)


def _false_proposals_per_mm2(name: str) -> float:
    false, area_mm2 = 0, 0.0
    for field in real_fields(name):
        if field.film is Film.THICK or field.uninfected:
            detector = shipped_detector(field.film)
            view = detector.look(field.picture, field.um_per_px)
            found = match(
                detector.propose(view, detector.bundle.card.thresholds), field.parasites, field.film, field.um_per_px
            )
            false += sum(proposal.label is Label.PARASITE and not mark for proposal, mark in found)
            area_mm2 += view.area_mm2
    return false / area_mm2
