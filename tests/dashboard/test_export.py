"""Exported files, read back with other parsers and compared with their report."""

import base64
import csv
import io
import zipfile
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup
from PIL import Image

from dashboard.stored_runs import build_report
from disclosure.worlds import ONE_SITE_CLASS, publish
from voicefed.evaluation.summary import SCREENING_AID, SYNTHETIC
from voicefed.study import Study
from voicefed_dashboard import export, run_files
from voicefed_dashboard.pieces import Plot
from voicefed_dashboard.sections import cohort, confusion, performance

SETTINGS = Study().model_dump(mode="json")
NAMES = ["=1+1", "@SUM(A1)", '</td><script>"a", b</script>', "Zürich"]
CLASSES = ["healthy", "-2+3", "__proto__", "<img src=x>"]


def tables(report):
    archive = zipfile.ZipFile(io.BytesIO(run_files.tables_zip(report, SETTINGS)))
    assert len(set(archive.namelist())) == len(archive.namelist())
    return {
        name: list(csv.DictReader(io.StringIO(archive.read(name).decode("utf-8-sig"))))
        for name in archive.namelist()
    }


def svg_texts(svg):
    return {text for node in ElementTree.fromstring(svg).iter() if (text := node.text)}


def test_a_table_is_exported_unrounded_and_runs_no_formula():
    report = build_report(sites=NAMES, classes=CLASSES)
    found = tables(report)
    rows = {row["Site"].removeprefix("'"): row for row in found["screening-by-site.csv"]}
    for name in NAMES[:-1]:
        section = report.sites[name].screening
        read = [float(rows[name][column]) for column in ("AUC", "AUC low", "AUC high")]
        assert read == [section.auc, *section.intervals["auc"]]
    assert (rows["Zürich"]["AUC"], rows["Zürich"]["AUC low"]) == ("n/a", "")
    assert {row["Gain"] for row in found["gain-over-training-alone.csv"]} == {"0.08"}
    assert found["correlations-in-vowel.csv"][0]["r"] == "-0.9"
    cells = {
        cell for rows in found.values() for row in rows for pair in row.items() for cell in pair
    }
    assert not cells & {"=1+1", "@SUM(A1)", "-2+3"}
    assert cells >= {"'=1+1", "'@SUM(A1)", "'-2+3"}


def test_an_exported_matrix_says_what_is_hidden_or_rounded():
    rows = tables(publish(ONE_SITE_CLASS))["screening-confusion-by-site.csv"]
    assert [list(row.values())[1:] for row in rows if row["Site"] == "site-0"] == [
        ["healthy", "90", "20", "rounded"],
        ["pathological", "hidden", "115", "rounded"],
    ]
    assert list(rows[0].values())[1:] == ["healthy", "243", "72", "exact"]


def test_an_exported_rate_beside_a_hidden_cell_is_called_an_upper_bound():
    site = publish(ONE_SITE_CLASS).sites["site-0"]
    plot = confusion.matrices("site-0", site, rates=True)[0].pieces[0]
    *_, healthy, pathological = export.table_csv(plot.data).decode().splitlines()
    assert healthy.endswith(",rounded")
    assert pathological == "site-0,pathological,hidden,1.0,upper bound"


def test_a_rounded_total_is_marked_as_its_cells_are():
    report = publish(ONE_SITE_CLASS)
    for table in performance.sites(report)[1], cohort.cohort(report, SETTINGS)[0].pieces[0]:
        whole, site = (row[table.columns.index("Visits")] for row in table.rows[:2])
        assert whole.text == f"{report.screening.visits}"
        assert site.text == f"\N{ALMOST EQUAL TO}{report.sites['site-0'].screening.visits}"


@pytest.mark.parametrize("synthetic", [True, False])
def test_a_figure_carries_its_numbers_and_its_warnings(synthetic):
    report = build_report(classes=CLASSES)
    plot = confusion.matrices("All", report)[0].pieces[1]
    texts = svg_texts(export.plot_svg(plot, synthetic=synthetic))
    assert texts >= {str(cell) for row in report.diagnosis.confusion for cell in row}
    assert texts >= {*CLASSES, SCREENING_AID}
    assert (SYNTHETIC in texts) == synthetic


def test_every_kind_of_chart_keeps_to_the_schema_of_vega_lite():
    pieces = [one for each in run_files.chapters(build_report(), SETTINGS).values() for one in each]
    parts = [part for piece in pieces for part in getattr(piece, "pieces", [piece])]
    kinds = {
        str([layer.mark for layer in part.chart.layer]): part.chart
        for part in parts
        if isinstance(part, Plot)
    }
    assert len(kinds) >= 8
    for chart in kinds.values():
        chart.to_dict(validate=True)


def test_a_png_opens_and_is_drawn():
    plot = performance.sites(build_report())[0]
    picture = Image.open(io.BytesIO(export.plot_png(plot, synthetic=True))).convert("RGB")
    assert picture.width == 2 * export.FIGURE_WIDTH
    assert (0x00, 0x72, 0xB2) in {colour for _, colour in picture.getcolors(10**6)}


def test_the_html_report_holds_everything_and_names_stay_text():
    report = build_report(sites=NAMES, classes=CLASSES)
    page = BeautifulSoup(run_files.html_report(NAMES[2], report, SETTINGS), "html.parser")
    assert page.title.text == page.h1.text == NAMES[2]
    assert not page.select("script, link, a, iframe")
    assert "Synthetic voices." in page.text
    assert SCREENING_AID in page.text
    figures = {
        image["alt"]: svg_texts(
            base64.b64decode(image["src"].removeprefix("data:image/svg+xml;base64,"), validate=True)
        )
        for image in page.select("img")
    }
    assert figures["AUC by site"] >= set(NAMES)
    assert figures["F0 in vowel"] >= set(CLASSES)
    assert figures.keys() >= {"ROC curve", "Calibration", "Screener", "Correlations in vowel"}
    rows = page.select('[aria-label="Diagnosis confusion by site"] tbody tr')[: len(CLASSES)]
    matrix = [[int(cell.text) for cell in row.select("td")[2:-1]] for row in rows]
    assert matrix == report.diagnosis.confusion
