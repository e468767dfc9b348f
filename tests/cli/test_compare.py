import csv
import json
from dataclasses import replace
from datetime import timedelta

import openpyxl
import pytest
from click.testing import CliRunner

from registers import MARCH, database, enter, invalid, negative, positive  # noqa: F401
from smearbox.cli import main
from smearbox.cli.scan.output import CSV_COLUMNS
from smearbox.exam.findings import Finding
from smearbox.exam.result import Method
from smearbox.exam.terms import Film
from smearbox.records.register import Search, signed_entries
from smearbox.reports.spreadsheets import register_csv

RESULTS = "code,result,species,density\nA1,positive,Pf,1200\nA2,negative,,\nA3,negative,,\nA4,positive,Pf,90\n"


@pytest.fixture
def run(tmp_path):
    def compare(results, reference, *options):
        paths = [tmp_path / "results.csv", tmp_path / "reference.csv"]
        for path, content in zip(paths, (results, reference), strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return CliRunner().invoke(main, ["compare", *map(str, paths), "--out", str(tmp_path / "out"), *options])

    return compare


@pytest.fixture
def figures(run):
    def compare(*arguments):
        done = run(*arguments, "--json")
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout)

    return compare


def table(figures):
    return tuple(figures["table"].values())


def part(share):
    return share["count"], share["of"]


def spreadsheet(tmp_path):
    with (tmp_path / "out/comparison.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["code"]: row for row in csv.DictReader(file)}


def page(tmp_path):
    return (tmp_path / "out/comparison.html").read_text(encoding="utf-8")


def sheets_of(*cells):
    kinds = [("pos", "pos"), ("pos", "neg"), ("neg", "pos"), ("neg", "neg")]
    slides = [kind for kind, count in zip(kinds, cells, strict=True) for _ in range(count)]
    return ["code,result\n" + "".join(f"{at},{each[side]}\n" for at, each in enumerate(slides)) for side in (0, 1)]


def test_published_tables_give_their_published_figures(figures):
    # Malaria Journal 2016, 15:391, doi:10.1186/s12936-016-1450-z, table 3: a rapid test against PCR.
    found = figures(*sheets_of(70, 13, 9, 585))
    names = ("sensitivity", "specificity", "positive_predictive_value", "negative_predictive_value")
    assert [round(100 * found[name]["value"], 1) for name in names] == [88.6, 97.8, 84.3, 98.5]
    # Malaria Journal, doi:10.1186/s12936-023-04529-y, table 3: microscopy against qPCR.
    found = figures(*sheets_of(15, 0, 30, 949))
    assert round(100 * found["sensitivity"]["value"], 2) == 33.33
    assert round(100 * found["positive_predictive_value"]["low"], 1) == 79.6
    assert [round(100 * found["kappa"][key]) for key in ("value", "low", "high")] == [49, 33, 64]


@pytest.mark.parametrize(
    "reference",
    [
        "code,result,density\nA1,positive,1000\nA2,negative,0\nA3,positive,48\nA4,negative,\n",
        'Slide ID,Microscopy,Parasites/µL\na-01,+,"1,000"\na-02,-,-\na-03,++,48\na-04,\u2212,NA\n',
        "No,Sample No.,Expert microscopy (1=pos),parasiteDensity\n1,A1,1,1e3\n2,A2,0,0\n3,A3,1.0,48.0\n4,A4,0,0\n",
        "Étude 2026\n\nN° de lame;Goutte épaisse;Densité parasitaire\n"
        "A1;Positif;1 000\nA2;Négatif;\nA3;P.f;48,0\nA4;nég;\n",
        "Código da lâmina;Resultado;Parasitemia\nA1;Positivo;1.000\nA2;Não detectado;\nA3;P. vivax;48\nA4;Negativo;\n",
        "Patient ID,Smear result,Density (p/uL)\n"
        "A 1,Pf ++,1000/µL\nA 2,NMPS,\nA 3,MPs seen,48 p/ul\nA 4,No MPs seen,\n",
        "Lame;GE;Densité trophozoïtes;Densité gamétocytes\n"
        "A1;pos;1000;16\nA2;neg;;\nA3;pos;48;0\nA4;neg;;\nA5;lame manquante;;\n",
        "id,density\nA1,1000\nA2,0\nA3,<50\nA4,0\n",
        "code,Parasite count,density,Parasitaemia (%),PCR date\nA1,25,1000,1,x\nA2,0,0,,\nA3,3,48,,\nA4,0,0,,\n",
    ],
)
def test_a_reference_is_read_as_studies_keep_it(figures, reference):
    found = figures(RESULTS, reference)
    assert (table(found), part(found["within_25_percent"])) == ((1, 1, 1, 1), (1, 1))


def test_a_workbook_is_read(figures, tmp_path):
    book = openpyxl.Workbook()
    for row in [("Slide", "PCR", "qPCR density"), ("A1", True, 1000.125), ("A2", False, 0), ("A3", 1, 0.5), ("A4", 0)]:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    found = figures(RESULTS, (tmp_path / "book.xlsx").read_bytes())
    assert (table(found), part(found["within_25_percent"])) == ((1, 1, 1, 1), (1, 1))


def test_each_reference_has_its_own_columns_and_figures(figures):
    reference = (
        "code,RDT,PCR result,PCR species,Microscopy,Species,Density,CareStart\n"
        "A1,pos,pos,Pf+Pm,pos,Pf,1000,neg\nA2,pos,neg,,neg,,,neg\nA3,invalid,pos,Pf,neg,,,neg\nA4,neg,,,pos,Pf,400,pos\n"
    )
    microscopy, pcr, rapid = figures(RESULTS, reference)["comparisons"]
    assert (microscopy["reference"], table(microscopy)) == ("Microscopy", (2, 0, 0, 2))
    assert (part(microscopy["same_species"]), part(microscopy["within_25_percent"])) == ((2, 2), (1, 2))
    assert (table(pcr), part(pcr["same_species"]), pcr["within_25_percent"]) == ((1, 0, 1, 1), (0, 1), None)
    assert (table(rapid), rapid["flow"]["no-reference"]) == ((1, 1, 1, 0), 1)
    assert figures(RESULTS, reference, "--against", "pcr")["table"] == pcr["table"]
    assert table(figures(RESULTS, reference, "--against", "carestart")) == (1, 1, 0, 2)


def test_every_slide_is_accounted_for(run, tmp_path):
    results = "code,result\n---,\n1,pos\n01,POS\n2,pos\n2,neg\n3,invalid\n4,\n5,neg\n,pos\n7,hidden\n8,neg\n1/226,neg\n"
    done = run(results, "code,result\n1,pos\n2,pos\n3,pos\n4,neg\n6,pos\n7,neg\n8,not done\n12/26,neg\n", "--json")
    found = json.loads(done.stdout)
    assert {code: row["result against reference result"] for code, row in spreadsheet(tmp_path).items()} == {
        "1": "agree",
        "2": "conflicting-rows",
        "3": "no-decision",
        "": "no-code",
        **dict.fromkeys(["4", "6", "7", "12/26"], "no-result"),
        **dict.fromkeys(["5", "8", "1/226"], "no-reference"),
    }
    assert sum(found["flow"].values()) == found["slides"] == 11
    assert (part(found["sensitivity"]), part(found["sensitivity_with_undecided"])) == ((1, 1), (1, 2))
    assert "2: spreadsheet rows 5 6 of results.csv" in done.stderr
    assert "count as one slide each: 2 (1, 2)" in done.stderr
    assert "4, 7, 6, 12/26" in page(tmp_path)


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ("code,result\nA1,ND\n", "Row 2, result: “ND” is not a result"),
        ("code,result\nA1,ND\n", "Leave the cell empty where there is no result"),
        ("code,Microscopie,\n,Résultat,Densité\nA1,pos,40\n", "Put the headings in one row"),
        ("code,result\nA1,Pf-\n", "“Pf-” is not a result"),
        ("code,result\nA1,1\nA2,2\n", "Row 3, result: “2” is not a result"),
        ("code,result\nA1,pos\nA2,neg\nA3,-\n", "Row 4, result: a dash could mean negative or not done"),
        ("code,result,density\nA1,neg,400\n", "negative, but “density” is 400"),
        ("code,result,species\nA1,neg,Pf\n", "Only a positive has a species"),
        ("code,result,density\nA1,pos,12.345\nA2,pos,0.5\n", "“12.345” could be thousands or decimals"),
        ("code,result,density\nA1,pos,2%\n", "“2%” is not a number"),
        ("code,result,density\nA1,pos,99999999\n", "more than 5 million"),
        ("code,Reader 1,Reader 2,density\nA1,pos,pos,40\n", "could belong to “Reader 1” or to “Reader 2”"),
        ("code,PCR,PCR\nA1,pos,neg\n", "two columns for PCR"),
        ("Slide ID,Patient ID,result\nA1,7,pos\n", "could hold the codes"),
        ("code,HIV result\nA1,pos\n", "“HIV result” is not known"),
        ("code,result\nB1,pos\n", "No code is in both sheets"),
        ("code,result\n,pos\n", "The column of codes is empty"),
        ("name,result\nA1,pos\n", "no column headed code"),
    ],
)
def test_what_would_take_a_guess_is_refused_with_its_cause(run, tmp_path, reference, cause):
    done = run(RESULTS, reference)
    assert (done.exit_code, cause in done.stderr) == (1, True), done.output
    assert not (tmp_path / "out").exists()


def test_a_registers_export_shows_the_box_beside_its_reader(figures, database, tmp_path):  # noqa: F811
    by_box = {"box_finding": Finding.POSITIVE, "box_per_ul": 9000, "models": {Film.THICK: "a" * 64}}
    clear = negative(box_finding=Finding.NONE_SEEN, detection_limit_per_ul=80, models={Film.THICK: "a" * 64})
    signed = {
        "=1": positive(**by_box),
        "P2": positive(box_finding=Finding.INCOMPLETE, models={Film.THIN: "c" * 64}),
        "P3": clear,
        "P4": clear,
        "P5": invalid(),
        "not in the study": replace(clear, models={Film.THICK: "b" * 64}),
    }
    for minutes, (code, result) in enumerate(signed.items(), 4):
        enter(database, code, result, at=MARCH - timedelta(minutes=minutes))
    export = "".join(register_csv(signed_entries(database, Search())))
    reference = "code,microscopy,density\n=1,Pf,5000\np2,Pv,100\np3,Pf,120\np4,neg,\np5,neg,\n"
    found = figures(export, reference)
    reader, box = found["comparisons"]
    assert (table(reader), part(reader["same_species"]), reader["flow"]["no-decision"]) == ((2, 0, 1, 1), (1, 2), 1)
    assert (part(reader["in_stated_interval"]), part(reader["missed_above_limit"])) == ((1, 2), (1, 1))
    assert (table(box), part(box["sensitivity_with_undecided"])) == ((1, 0, 1, 1), (1, 3))
    assert (part(reader["within_25_percent"]), part(box["within_25_percent"])) == ((1, 2), (0, 1))
    assert (found["minutes"]["median"], found["model_changed"]) == (5.5, False)
    assert "Box alone" in page(tmp_path)
    assert figures(export, reference + "not in the study,neg,\n")["model_changed"]
    assert "The model changed" in page(tmp_path)


def test_results_by_eye_are_never_taken_for_the_boxs_in_silence(run, database, tmp_path):  # noqa: F811
    for code, method in enumerate([Method.EYE, Method.BOX, Method.EYE, Method.EYE]):
        enter(database, str(code), negative(method=method))
    export = "".join(register_csv(signed_entries(database, Search())))
    done = run(export, "code,result\n0,neg\n1,neg\n2,pos\n", "--json")
    shouted = run(export.upper(), "code,result\n0,neg\n1,neg\n2,pos\n", "--json")
    assert [json.loads(each.stdout)["methods"] for each in (done, shouted)] == [{"box": 1, "eye": 2, "both": 0}] * 2
    assert ("read by eye" in done.stderr, "read by eye" in page(tmp_path)) == (True, True)
    assert [row["method"] for row in spreadsheet(tmp_path).values()] == ["eye", "box", "eye", "eye"]


def test_a_register_is_the_reference_only_when_that_is_plainly_meant(run, database):  # noqa: F811
    enter(database, "A1", positive())
    export = "".join(register_csv(signed_entries(database, Search())))
    swapped, scan = run(RESULTS, export), ",".join(CSV_COLUMNS) + "\nA1,unreviewed,900,400,2000"
    assert (swapped.exit_code, "give it first" in swapped.stderr) == (1, True)
    assert [run(RESULTS, export, "--against", "result").exit_code, run(scan, export).exit_code] == [0, 0]


def test_the_plot_of_ratios_says_how_many_estimates_of_nothing_it_leaves_out(run, tmp_path):
    scan = "\n".join([",".join(CSV_COLUMNS), *(f"{at},unreviewed,{per_ul}" for at, per_ul in enumerate([0, 800, 900]))])
    assert "takes two positive and two negative" in run(scan, "code,density\n0,500\n1,700\n2,1000\n").stdout
    assert "leaves out the worst counts: 1." in page(tmp_path)


def test_an_unreviewed_scan_gets_a_curve_and_no_finding(figures, tmp_path):
    rows = ["a,unreviewed,900,400,2000", "b,unreviewed,0,0,300", "c,unreviewed,50,0,400", "d,unreviewed,0,0,90"]
    scan = "\n".join([",".join(CSV_COLUMNS), *rows, "e,not-read"])
    found = figures(scan, "code,density\na,1000\nb,400\nc,0\nd,0\ne,70\n")
    assert (found["sensitivity"], found["specificity"], found["roc_area"]["value"]) == (None, None, 0.625)
    assert (part(found["within_25_percent"]), part(found["in_stated_interval"])) == ((1, 2), (1, 2))
    assert (found["flow"]["no-result"], "<polyline" in page(tmp_path), "Kappa" in page(tmp_path)) == (1, True, False)


def test_the_level_is_that_of_the_grades(figures):
    reference = "code,result,density\n" + "".join(f"{at},Pf,1000\n" for at in range(10))
    results = "code,result,density\n" + "".join(f"{at},Pf,{1000 if at < 4 else 2000}\n" for at in range(10))
    assert figures(results, reference)["level"] == 2


@pytest.mark.parametrize("language", ["en", "fr", "pt"])
def test_a_sheets_text_stays_text(run, tmp_path, language):
    sheets = (f"code,result\n<script>x</script>,{result}\n=cmd(),neg\n" for result in ("neg", "pos"))
    assert run(*sheets, "--language", language).exit_code == 0
    assert "&lt;script&gt;x" in page(tmp_path)
    assert "<script" not in page(tmp_path)
    assert "'=cmd()" in spreadsheet(tmp_path)


def test_the_report_never_replaces_a_sheet(tmp_path):
    (sheet := tmp_path / "comparison.csv").write_text(RESULTS)
    done = CliRunner().invoke(main, ["compare", str(sheet), str(sheet), "--out", str(tmp_path)])
    assert (done.exit_code, sheet.read_text()) == (1, RESULTS)


def test_a_study_may_be_larger_than_the_boxs_own_sheets(figures):
    assert table(figures(*sheets_of(1000, 20, 30, 5000))) == (1000, 20, 30, 5000)
