"""The file that goes to an expert. It is given nothing of the patient, nor what the box or the reader thinks."""

from dataclasses import dataclass
from pathlib import Path

from smearbox.exam.opinions import Call
from smearbox.exam.terms import Film, LifeStage
from smearbox.reports import words
from smearbox.reports.opinion import answers
from smearbox.reports.opinion.pictures import CLOSE_UP_UM, CloseUp, WholeField, data_url
from smearbox.reports.standalone import page_environment
from smearbox.translations import N_

CALLS = {
    Call.NO: N_("Not a parasite"),
    Call.UNSURE: N_("Unsure"),
    Call.PARASITE: N_("Parasite"),
    **{Call(stage): words.STAGES[stage] for stage in LifeStage},
}


@dataclass(frozen=True)
class Sheet:
    """Without `scale_known`, the film was read through another objective than the set-up's, and gets no scale bar."""

    key: str
    question: str
    film: Film
    simulated: bool
    scale_known: bool
    close_ups: list[CloseUp]
    fields: list[WholeField]

    @property
    def file_name(self) -> str:
        return f"second-opinion-{self.key}.html"

    def html(self, language: str) -> str:
        template = page_environment(Path(__file__).with_name("templates"), language).get_template("opinion.html")
        return template.render(
            sheet=self,
            language=language,
            words=words,
            calls=CALLS,
            answers=answers,
            wording=answers.WORDINGS[language],
            close_up_um=CLOSE_UP_UM,
            data_url=data_url,
        )
