"""The Word file of a simulated trial, made by the jobs' own functions."""

import os
import re
import subprocess
import sys
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import docx
import numpy as np
import pandas as pd
import pytest
from pipeline.harness import DATA, readable, write_study

from hivcohort.interruption import scenarios, simulate
from hivcohort.pipeline.cleaning import write_cohort
from hivcohort.pipeline.fitting import fit
from hivcohort.pipeline.jobs import staged
from hivcohort.pipeline.plan import Plan
from hivcohort.pipeline.report import write_report
from hivcohort.pipeline.sections import section_editions, write_section
from hivcohort.pipeline.tables import write_tables
from hivcohort.report.excerpt import excerpt
from hivcohort.report.references import References
from hivcohort.report.word import Manuscript
from hivcohort.setpoint.scenarios import Scenario
from hivcohort.setpoint.simulate import draw

LABEL = "z</w:t><b>&amp; $x$"
TITLE = "<i>A & B</i>\x0b{{ 7*7 }}"
NUMBER = r"(?<![\w.])−?\d[\d,]*(?:\.\d+)?"


def run_jobs(study):
    work, results = study.with_name("work"), study.with_name("results")
    plan, cohorts, fits = Plan(study), {}, []
    for name in plan.analyses:
        cohorts[name], own = work / name / "cohort.pickle", []
        write_cohort(study, name, cohorts[name], work / "clean" / name)
        for task, engine in plan.fits(name):
            own.append(work / name / f"{task}.{engine}.pickle")
            fit(study, name, task, engine, cohorts[name], own[-1])
        with staged(work / name / "section.zip") as tree:
            editions = section_editions(study, name, cohorts[name], own)
            write_section(editions, name, work / name / "section.json", tree)
        fits += own
    with staged(work / "tables.zip") as tree:
        write_tables(cohorts, fits, tree)
    sections = [work / name / "section.json" for name in plan.analyses]
    write_report(study, sections, work / "tables.zip", results, work / "summary.txt")
    return results


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("word"), np.random.default_rng(1)
    loads = draw(Scenario(people=40, difference=-0.5), random)
    loads = loads.assign(
        arm=np.where(loads["arm"] == "treated", LABEL, "control"),
        copies=random.poisson(random.gamma(2, 5, len(loads))),
    )
    loads.to_csv(folder / "loads.csv", index=False)
    rebounds = simulate.draw(scenarios.Scenario(people=14), random)
    rebounds.loc[[3, 20], "value"] = np.nan
    rebounds = rebounds.query("id != 2 or time < 30")
    rebounds.round(2).to_csv(folder / "rebounds.csv", index=False)
    marker = {"file": "loads.csv", "time": "time", "time_unit": "days", "label": "Marker"}
    study = write_study(
        folder,
        title=TITLE,
        setpoint={"data": DATA, "methods": ["A", "B"], "group": "arm", "sensitivity": False},
        single_copy={"data": {"file": "loads.csv", "input": 1}, "methods": ["A", "D"]}
        | {"contrast": {"column": "arm", "reference": "control"}},
        trajectories={"outcomes": {"marker": marker}, "group": "arm"}
        | {"basis_size": 4, "random": "intercept", "compare_models": False},
        interruption={"data": DATA | {"file": "rebounds.csv", "below_limit": 1.7}, "group": "arm"},
    )
    return run_jobs(study)


@pytest.fixture(scope="module")
def document(results):
    return docx.Document(results / "manuscript.docx")


@pytest.fixture(scope="module")
def estimates(results):
    found = pd.read_csv(results / "estimates.csv").query("primary")
    return found.set_index(["analysis", "method", "term"]).sort_index()


def paragraph(document, start):
    (text,) = (p.text for p in document.paragraphs if p.text.startswith(start))
    return text


def table(document, caption):
    captions = [p.text for p in document.paragraphs if p.style.name == "Table Caption"]
    (found,) = (t for t, text in zip(document.tables, captions, strict=True) if caption in text)
    heading, *rows = ([cell.text for cell in row.cells] for row in found.rows)
    return pd.DataFrame(rows, columns=heading)


def assert_shows(text, row, columns=("estimate", "conf_low", "conf_high")):
    """The text's first numbers are these, to the last digit that it prints."""
    printed = re.findall(NUMBER, text.replace("95% CI", ""))[: len(columns)]
    for shown, column in zip(printed, columns, strict=True):
        half_a_digit = 0.5001 * 10.0 ** -len(shown.partition(".")[2])
        value = float(shown.replace("−", "-").replace(",", ""))
        assert abs(value - row[column]) <= half_a_digit, (text, column, row[column])


def test_the_sentences_give_the_numbers_of_estimates_csv(document, estimates):
    opening = paragraph(document, "The mean set point is")
    assert_shows(opening, estimates.loc["setpoint", "B", "setpoint"])
    difference = opening.partition("from control is")[2]
    assert_shows(difference, estimates.loc["setpoint", "B", f"arm[{LABEL}]"])
    ratio = paragraph(document, "The rate of copies is").partition("The ratio is")[2]
    headline = estimates.query("headline").loc["single_copy"].droplevel("method")
    assert_shows(ratio, headline.loc["ratio"])
    median = paragraph(document, "The median time to rebound")
    assert_shows(median, estimates.loc["interruption", "rebound", "median[control]"])


def test_the_tables_give_the_numbers_of_estimates_csv(document, estimates):
    methods = table(document, "each method on all the people")
    assert list(methods["Method"].str[0]) == ["A", "B"]
    for _, row in methods.iterrows():
        text = " ".join(row[["Set point", "SE", "95% CI"]])
        expected = estimates.loc["setpoint", row["Method"][0], "setpoint"]
        assert_shows(text, expected, ("estimate", "std_error", "conf_low", "conf_high"))
    ratios = table(document, "and the same as fold changes")
    assert list(ratios["Method"].str[0]) == ["A", "D"]
    for method, cell in zip(ratios["Method"], ratios["Ratio (95% CI)"], strict=True):
        assert_shows(cell, estimates.loc["single_copy", method[0], "ratio"])
    means = table(document, "mean of Marker by time").set_index("arm").stack()
    assert len(means) == 4
    for (arm, day), cell in means.items():
        term = f"mean[{arm}]@{day.split()[1]}"
        assert_shows(cell, estimates.loc["trajectories", "gamm", term])


def test_the_flow_in_words_gives_the_numbers_of_flow_csv(results, document):
    flow = pd.read_csv(results / "flow.csv").query("analysis == 'interruption'")
    first, *excluded, last = flow.query("method == group == '(all)'").itertuples()
    text = [p.text for p in document.paragraphs if p.text.startswith("Viral load: of")][-1]
    assert f"of {first.people} people and {first.measurements} rows in the data" in text
    assert excluded and f"{last.people} people and {last.measurements} values" in text
    assert all(f"‘{step.rule}’ ({step.measurements_removed} rows" in text for step in excluded)


def test_the_flow_in_words_says_whom_a_method_could_not_use(results, document):
    flow = pd.read_csv(results / "flow.csv").query("method == 'setpoint' and group == '(all)'")
    (row,) = flow.itertuples()
    text = [p.text for p in document.paragraphs if p.text.startswith("Viral load: of")][-1]
    assert row.people_removed and f"could use {row.people} people (‘{row.rule}’)" in text


def test_it_has_the_parts_of_a_paper(document):
    styled = [(p.style.name, p.text) for p in document.paragraphs]
    assert [text for style, text in styled if style == "Heading 2"] == ["Methods", "Results"] * 4
    captions = [text for style, text in styled if style == "Table Caption"]
    assert captions[0].startswith("Table 1. The people analysed")
    assert captions[-1].startswith(f"Table {len(document.tables)}. ")
    text = "\n".join(text for _, text in styled)
    assert "  " not in text and "arithmetic not checked" not in text
    listed = [text for style, text in styled if style == "Bibliography"]
    assert listed[0].startswith("1. Mei Y") and len(listed) >= 5
    assert list(dict.fromkeys(re.findall(r"\[(\d)\]", text))) == [text[0] for text in listed]


def test_users_text_stays_text(results, document):
    assert document.paragraphs[0].text == TITLE.replace("\x0b", " ")
    assert LABEL in table(document, "mean of Marker by time")["arm"].tolist()
    assert any(LABEL in readable(file) for file in results.glob("figures/manuscript/*"))


def test_each_figure_is_also_a_vector_pdf_with_its_fonts(results, document):
    files = list(results.glob("figures/manuscript/*"))
    assert len(document.inline_shapes) == len(files) >= 4
    for number in range(1, len(files) + 1):
        pdf = (results / f"figures/manuscript/figure_{number}.pdf").read_bytes()
        assert paragraph(document, f"Figure {number}. ")
        assert b"/FontFile2" in pdf and b"/Type3" not in pdf and b"/Subtype /Image" not in pdf


def test_another_process_at_another_hour_writes_the_same_bytes(results, tmp_path):
    data = DATA | {"file": str(results.with_name("loads.csv"))}
    study = write_study(tmp_path, setpoint={"data": data, "methods": ["A"], "sensitivity": False})
    files = [*run_jobs(study).rglob("*.pdf"), tmp_path / "results/manuscript.docx"]
    before = [file.read_bytes() for file in files]
    script = "import sys, pathlib, test_word; test_word.run_jobs(pathlib.Path(sys.argv[1]))"
    paths = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    elsewhere = {"PYTHONPATH": paths, "TZ": "UTC-5", "SOURCE_DATE_EPOCH": "1000000000"}
    subprocess.run([sys.executable, "-c", script, study], env=os.environ | elsewhere, check=True)
    assert len(files) > 1 and [file.read_bytes() for file in files] == before
    assert not re.search(rb"20\d\d", ZipFile(files[-1]).read("docProps/core.xml").split(b">", 2)[2])


def written(page):
    return docx.Document(BytesIO(Manuscript(page).to_bytes()))


def test_doubts_go_with_their_results_and_detail_stays_behind():
    answer = """<p class="headline">It is <strong>4</strong> log<sub>10</sub>
        <span class="badge differ">✗ R differs</span></p> <p>Of 9.</p><p class="caution">One.</p>"""
    body = """<details><summary><h3>Kept</h3></summary><p>Aside.</p><p class="main">Main.</p>
        <p class="caution">Two.</p></details>
        <details><summary><h3>Detail</h3></summary><p class="caution">Three.</p></details>"""
    document = written(excerpt({"answer": answer, "body": body}, {})["results"])
    assert [(p.style.name, p.text) for p in document.paragraphs] == [
        ("Caution", "R differs for the result below."),
        ("Body Text", "It is 4 log10. Of 9."),
        ("Caution", "One."),
        ("Heading 3", "Kept"),
        ("Body Text", "Main."),
        ("Caution", "Two."),
    ]
    assert [run.text for run in document.paragraphs[1].runs if run.font.subscript] == ["10"]


@pytest.mark.parametrize("columns", [1, 7, 30])
def test_a_table_of_any_width_fits_the_page_and_loses_no_cell(columns):
    cells = [f"{number}.123456" for number in range(columns)]
    row = '<tr><td class="text">label</td><td>' + "</td><td>".join(cells) + "</td></tr>"
    document = written(f'<div class="table"><p>Wide</p><table>{row * 2}</table></div>')
    rows = [[cell.text for cell in each.rows[1].cells] for each in document.tables]
    assert [cell for row in rows for cell in row[1:]] == cells
    assert {row[0] for row in rows} == {"label"} and (len(rows) > 1) == (columns == 30)
    page = document.sections[0]
    for each in document.tables:
        width = sum(column.width for column in each.columns)
        assert width == pytest.approx(page.page_width - 2 * page.left_margin, rel=0.01)


def test_a_source_keeps_its_first_number():
    references = References()
    cited = references.cite("Assefa (2015), Bell and\nMcCaffrey, Assefa (2015)")
    assert re.findall(r"\[\d\]", cited) == ["[1]", "[2]", "[1]"] and len(references) == 2
