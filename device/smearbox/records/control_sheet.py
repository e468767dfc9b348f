"""Read the known results of control slides, or of a proficiency panel, from a spreadsheet."""

from smearbox.exam.competence import ControlError, ControlSlide, control_slide
from smearbox.records.codes import canonical_code
from smearbox.tables import TableError, plain_word, read_table
from smearbox.translations import N_

MOST_SLIDES = 200

_COLUMNS = {
    "code": ("slide", "slide code", "slide id", "slide no", "slide number", "id", "lame", "lâmina", "código"),
    "result": ("known result", "expected", "expected result", "answer", "résultat", "resultado"),
    "species": ("espèce", "espèces", "espécie", "espécies"),
    "density": (
        *("per_ul", "density per ul", "density/ul", "parasites/ul", "parasites per ul", "parasite density", "p/ul"),
        *("count", "parasite count", "parasitaemia", "parasitemia", "densité", "densité parasitaire", "densidade"),
    ),
}
_NO_DENSITY = {"", "na", "none", "nil"}


def read_control_sheet(content: bytes) -> list[ControlSlide]:
    """The slides under the headings code, result, species and density. Raises TableError, which names the row."""
    table = read_table(content, _COLUMNS, required=("code",))
    if not {"result", "species"} & set(table.columns):
        raise TableError(N_("The table has no column headed %(columns)s."), columns="result")
    if table.other_headings and not {"species", "density"} <= set(table.columns):
        # A density or a species under another heading would go ungraded, and nobody would know.
        raise TableError(
            N_("The heading “%(heading)s” is not known. Head the columns code, result, species and density."),
            heading=table.other_headings[0],
        )
    if len(table.rows) > MOST_SLIDES:
        raise TableError(N_("A sheet may have %(most)d slides."), most=MOST_SLIDES)
    slides: dict[str, ControlSlide] = {}
    for row in table.rows:
        per_ul = None if plain_word(row["density"]) in _NO_DENSITY else row.quantity("density")
        try:
            slide = control_slide(row.code("code"), row["result"], row["species"], per_ul)
            if slides.setdefault(canonical_code(slide.code), slide).call != slide.call:
                raise ControlError("code", N_("The code %(code)s has two different answers."), code=slide.code)
        except ControlError as error:
            raise TableError(N_("Row %(row)d: %(cause)s"), row=row.number, cause=error) from error
    return list(slides.values())
