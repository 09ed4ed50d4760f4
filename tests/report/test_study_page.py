import json
import re
import shutil
import subprocess
from dataclasses import replace
from html import unescape
from xml.etree import ElementTree

import nibabel
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from subprofile import run_study
from subprofile.files.workspace import Workspace
from subprofile.pipeline.saved import load_finished
from subprofile.pipeline.stages.diagnostics import load_learning_curves
from subprofile.report.drawing import fonts
from subprofile.report.study import page
from subprofile.settings.loading import load_settings
from tests.commands import QUICK

LONG = ["University Medical Center of the " + name + " Northern Provinces West" for name in "AB"]


def words(folder):
    text = re.sub(
        r"<(style|script)>.*?</\1>|<[^>]+>", " ", (folder / "report.html").read_text(), flags=re.S
    )
    return " ".join(unescape(text).split())


def lettering(path):
    return [text.text for text in ElementTree.parse(path).iterfind(".//{*}text")]


def run(table, *settings):
    out = table.parent / "out"
    run_study(table, out, load_settings(None, [*QUICK, "tuning.families=[]", *settings]))
    return out


def run_table(folder, groups, *settings, disease=0.0):
    """Centers always differ. `groups` gives the people of each (center, diagnosis)."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        [key for key, size in groups.items() for _ in range(size)], columns=["center", "diagnosis"]
    )
    x = rng.normal(size=(len(table), 4))
    x[:, 0] += 3 * pd.factorize(table["center"])[0]
    x[:, 1] += disease * pd.factorize(table["diagnosis"])[0]
    table[["a", "$b$", "_c", "<i>d</i>"]] = x
    table["participant_id"] = [f"person-{row}" for row in table.index]
    table.to_csv(folder / "table.csv", index=False)
    return run(folder / "table.csv", *settings)


@pytest.fixture(scope="module")
def lopsided(tmp_path_factory):
    """One center's LAS scans. Patients are brighter on their left, and one scan is very dim."""
    folder, rng = tmp_path_factory.mktemp("lopsided"), np.random.default_rng(0)
    affine = np.array([[-8, 0, 0, 76], [0, 8, 0, -92], [0, 0, 8, -60], [0, 0, 0, 1.0]])
    x, y, z = nibabel.affines.apply_affine(affine, np.indices((20, 24, 16)).T).T
    brain = np.where((x / 66) ** 2 + (y / 82) ** 2 + (z / 54) ** 2 < 1, 1, 0.02)
    brain = brain * (1 + 0.25 * np.cos(x / 7) * np.cos(y / 7) * np.cos(z / 7))
    spot = np.hypot(x + 36, y) < 18
    rows = []
    for number in range(24):
        ill, name = number % 2, f"person-{number}"
        noise = rng.normal(0, 0.02 + 0.002 * (number // 2), x.shape)
        scan = brain * np.exp(0.15 * ill * spot + noise)
        scan *= 1 if number == 4 else 1000
        nibabel.Nifti1Image(scan.astype(np.float32), affine).to_filename(folder / f"{name}.nii")
        rows.append((name, "PD" if ill else "HC", f"{name}.nii"))
    table = pd.DataFrame(rows, columns=["participant_id", "diagnosis", "scan"])
    table = table.assign(visit="first", ward=range(100, 124), exclude=[False] * 23 + [True])
    table.to_csv(folder / "table.csv", index=False)
    atlas = np.where(spot, 1, 2).astype(np.int16)
    nibabel.Nifti1Image(atlas, affine).to_filename(folder / "atlas.nii")
    atlas = f"maps.atlas={folder / 'atlas.nii'}"
    return run(folder / "table.csv", atlas, "protocol=published", "statistics.permutations=4")


@pytest.fixture
def opened(finished, browser_page):
    """The report in a browser, which must fetch nothing else and log nothing."""
    requests, errors, address = [], [], (finished / "report.html").as_uri()
    browser_page.on("request", lambda request: requests.append(request.url))
    browser_page.on("console", lambda message: errors.append(message.text))
    browser_page.on("pageerror", lambda error: errors.append(error))
    browser_page.goto(address)
    yield browser_page
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert errors == []


def cells(table):
    return table.evaluate(
        "t => [...t.rows].filter(r => !r.hidden).map(r => [...r.cells].map(c => c.textContent))"
    )


def headline(folder):
    metrics = pd.read_csv(folder / "metrics.csv")
    chosen = "features == 'bilateral' and classifier == 'gmlvq' and harmonization == 'none'"
    return metrics.query(f"{chosen} and not tuned").set_index("experiment")


def interval(row, metric):
    return f"{row[metric]:.2f} ({row[metric + '_low']:.2f}\u2013{row[metric + '_high']:.2f})"


def test_the_first_screen_gives_the_main_results_and_the_menu_stays(finished, opened):
    table = opened.locator("table").first
    box = table.bounding_box()
    assert box["y"] + box["height"] < 900
    head, *rows = cells(table)
    found = dict(zip(head, next(row for row in rows if row[0] == "HC vs PD"), strict=True))
    expected = headline(finished).loc["E22"]
    for column in ("AUC", "Sensitivity", "Specificity"):
        assert found[column] == interval(expected, column.lower())
    assert found["AUC at one age"] == interval(expected, "auc_matched")
    assert rows[-1][0].startswith("any disease against controls")

    links = opened.evaluate("[...document.querySelectorAll('a[href^=\"#\"]')].map(a => a.hash)")
    assert all(opened.locator(link).count() == 1 for link in set(links))
    opened.click("nav >> text=Methods")
    assert 0 <= opened.locator("nav").bounding_box()["y"] < 50
    assert 50 < opened.locator("#methods").bounding_box()["y"] < 150


def test_every_figure_is_numbered_legible_on_a_phone_and_can_be_saved(finished, opened):
    opened.set_viewport_size({"width": 420, "height": 800})
    opened.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert opened.evaluate("document.documentElement.scrollWidth") <= 420
    assert all(opened.evaluate("[...document.images].map(image => image.naturalWidth)"))
    files = opened.evaluate("[...document.querySelectorAll('figure a')].map(a => a.download)")
    assert sorted(files) == sorted(path.name for path in (finished / "figures").iterdir())
    listed = json.loads((finished / "work" / "report" / "figures.json").read_text())
    assert files == [each["file"] for each in listed]
    titles = opened.locator("figcaption").all_inner_texts()
    numbers = [int(found[1]) for title in titles if (found := re.match(r"Figure (\d+)", title))]
    assert numbers == list(range(1, len(numbers) + 1))

    chart = ElementTree.parse(finished / "figures" / "roc_bands.svg").getroot()
    scale = opened.get_by_alt_text("ROC curves, with").bounding_box()["width"]
    assert 7.5 * scale / float(chart.get("width").removesuffix("pt")) >= 9.9
    for file in ("roc_bands.svg", "pattern_pdrp.png"):
        with opened.expect_download() as download:
            opened.click(f"text=Download {file}")
        assert download.value.path().read_bytes() == (finished / "figures" / file).read_bytes()


def test_the_table_of_all_results_filters_sorts_and_keeps_its_header(finished, opened):
    fold = opened.locator("details", has_text="All results, with 95% intervals")
    fold.locator("summary").click()
    table, metrics = fold.locator("table"), pd.read_csv(finished / "metrics.csv")
    assert len(cells(table)) == 1 + len(metrics)
    table.locator("tr").last.scroll_into_view_if_needed()
    top = fold.locator(".long").bounding_box()["y"]
    assert table.locator("th").first.bounding_box()["y"] == pytest.approx(top, abs=2)

    fold.locator("input").fill("e26 COMBAT bilateral")
    fold.get_by_role("button", name="AUC", exact=True).click()
    head, *rows = cells(table)
    found = pd.DataFrame(rows, columns=head)
    wanted = "experiment == 'E26' and harmonization == 'combat' and features == 'bilateral'"
    expected = [interval(row, "auc") for _, row in metrics.query(wanted).iterrows()]
    assert found["AUC"].tolist() == sorted(expected)
    described = found.loc[0, ["Diagnoses", "Trained at", "Tested at", "Harmonizer"]]
    assert described.tolist() == ["HC vs PD", "UMCG", "CUN", "combat"]
    assert fold.locator("output").text_content() == f"2 of {len(metrics)} rows"


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs poppler")
def test_paper_has_every_experiment_in_one_piece_and_the_mark_on_each_sheet(
    finished, opened, tmp_path
):
    opened.pdf(path=tmp_path / "report.pdf", format="A4")
    command = ["pdftotext", "-layout", tmp_path / "report.pdf", "-"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert all("SIMULATED data" in sheet for sheet in text.split("\f")[:-1])
    for _, row in headline(finished).iterrows():
        measures = (re.escape(interval(row, key)) for key in ("auc", "sensitivity", "specificity"))
        assert re.search(" +".join(measures), text)


def test_nothing_names_a_person_or_a_path(finished, small_cohort):
    ids = pd.read_csv(small_cohort)["participant_id"]
    private = [*ids, str(finished), str(small_cohort.parent)]
    for path in [finished / "report.html", *finished.glob("figures/*.svg")]:
        text = path.read_text()
        assert not [word for word in private if word in text]
    wrong = pd.read_csv(finished / "misclassified.csv").query("experiment == 'E22'")
    confusion = pd.read_csv(finished / "tables" / "confusion.csv").query(
        "experiment == 'E22' and features == 'bilateral' and classifier == 'gmlvq'"
    )
    assert len(wrong) == confusion.query("actual != predicted")["people"].sum()
    assert wrong["participant_id"].isin(ids).all()
    assert "/misclassified.csv" in (finished / ".gitignore").read_text()


def test_a_simulated_study_says_so_everywhere(finished, lopsided):
    assert "SIMULATED" in words(finished)
    assert "SIMULATED" not in words(lopsided)
    for folder in (finished, lopsided):
        for path in (folder / "figures").iterdir():
            if path.suffix == ".svg":
                marked = "SIMULATED" in lettering(path)
            else:
                corner = np.asarray(Image.open(path).convert("RGB"))[:80, -250:]
                marked = (corner == (163, 21, 21)).all(axis=2).any()
            assert marked == (folder == finished), path.name


def test_a_real_effect_is_found_and_the_words_are_plain(finished, lopsided):
    text = words(finished)
    assert "Can diagnoses be told apart? Yes" in text
    assert json.loads((finished / "summary.json").read_text())["answers"]["diagnosis"] == "yes"
    assert "This choice was made on these data" in text
    assert re.search(r"AD pattern (left|right) (inferior parietal|precuneus) parietal \d+ -", text)
    assert not re.search(r"null_space|HC vs PD, all\b|1 of 1 ", text + words(lopsided))


def test_the_matrix_puts_a_transfer_in_its_cell(finished):
    # The first row is HC against PD, tested at CUN, and trained at CUN, UGOSM and UMCG.
    expected = headline(finished).loc[["E7", "E24", "E26"]].query("verdict != 'confounded'")
    texts = lettering(finished / "figures" / "transfer_matrix.svg")
    assert texts[:3] == ["CUN", "UGOSM", "UMCG"]
    assert next(text for text in texts if "tested" in text) == "HC vs PD, tested at CUN"
    values = [text for text in texts if text[0].isdigit()]
    assert values[: len(expected)] == [f"{auc:.2f}" for auc in expected["auc"]]


def test_a_pattern_planted_on_the_left_shows_on_the_left(lopsided):
    image = nibabel.load(lopsided / "maps" / "pdrp.nii.gz")
    peak = np.unravel_index(image.get_fdata().argmax(), image.shape)
    assert nibabel.affines.apply_affine(image.affine, peak)[0] < -15

    pixels = np.asarray(Image.open(lopsided / "figures" / "pattern_pdrp.png").convert("RGB"), int)
    dark = pixels.max(axis=2) < 30
    top = np.flatnonzero(dark.mean(axis=1) > 0.5)[0] + 2
    strip = np.flatnonzero(dark[top])
    pixels = pixels[top : top + 250, strip[0] : strip[-1] + 1]
    red = np.argwhere(pixels[..., 0] > pixels[..., 2] + 80)[:, 1]
    across = red / (pixels.shape[1] / 6) % 1
    assert len(red) > 1000 and (across < 0.5).mean() > 0.99
    assert re.search(r"PD pattern region 1 \d+ \+\S+ \+\S+ -\d+, ", words(lopsided))


def test_the_flow_adds_up_and_scores_say_which_scan(lopsided):
    flow = lettering(lopsided / "figures" / "flow.svg")
    assert {"Rows in the table: 24", "Left out by the table: 1", "Scans analyzed: 23"} <= set(flow)
    scores = pd.read_csv(lopsided / "scores.csv")
    assert scores["ward"].tolist() == list(range(100, 123))
    assert set(scores["visit"]) == {"first"}


def test_results_that_are_not_independent_answer_nothing(lopsided):
    text = words(lopsided)
    assert "Can diagnoses be told apart? Cannot be answered." in text
    assert "† Not independent" in text
    assert "Permutation p" in text
    assert any(text.endswith("†") for text in lettering(lopsided / "figures" / "auc_within.svg"))
    summary = json.loads((lopsided / "summary.json").read_text())
    assert summary["answers"]["diagnosis"] == "not_independent"
    assert summary["within"]["gmlvq"]["verdict"] == "not_independent"


def test_a_report_is_repeatable_and_figures_that_do_not_fit_stay_in_their_files(
    lopsided, tmp_path, monkeypatch
):
    monkeypatch.setattr(page, "MOST_FIGURE_BYTES", 150_000)
    workspace = Workspace(lopsided)
    page.write_report(load_finished(workspace), tmp_path, load_learning_curves(workspace))
    assert (tmp_path / "report.html").stat().st_size < 280_000
    assert "only in its file" in words(tmp_path)
    for path in lopsided.glob("figures/*"):
        assert (tmp_path / "figures" / path.name).read_bytes() == path.read_bytes()


def test_a_number_that_center_explains_has_the_verdict_wherever_it_stands(tmp_path, caplog):
    out = run_table(tmp_path, {("A", "HC"): 30, ("B", "PD"): 30}, "table.confirmed=[a]")
    text, summary = words(out), json.loads((out / "summary.json").read_text())
    assert "Can diagnoses be told apart? Confounded. HC and PD are confounded by center" in text
    assert summary["answers"]["diagnosis"] == summary["pooled"]["gmlvq"]["verdict"] == "confounded"
    assert "told apart? Confounded" in caplog.text
    assert "HC vs PD ‡" in lettering(out / "figures" / "roc_bands.svg")


def test_labels_stay_text_in_a_cohort_without_controls(tmp_path):
    rare = "\U0002a6d6"
    centers, labels = [*LONG, f"A+{rare}"], ["<b>PD</b>", "_$x$", "../x"]
    groups = {(center, label): 8 for center in centers for label in labels}
    out = run_table(tmp_path, groups, "harmonization.methods=[]", disease=1)
    source, text = (out / "report.html").read_text(), words(out)
    assert "<b>" not in source and "<i>" not in source
    assert all(label in text for label in centers + labels)
    assert "each against the rest" in text and "any disease" not in text
    assert ("Noto Sans CJK" in text) != fonts.legible(rare)
    drawn = {text for path in out.glob("figures/prototypes*") for text in lettering(path)}
    assert {*labels, "$b$", "_c", "<i>d</i>"} <= drawn
    assert all(re.fullmatch(r"\w+\.(svg|png)", path.name) for path in out.glob("figures/*"))
    columns = lettering(out / "figures" / "transfer_matrix.svg")[:4]
    assert len(set(columns)) == 4 and centers[-1] in columns


@pytest.mark.parametrize("family", ["center", "pooled", "transfer"])
def test_a_study_of_one_family_gets_a_report(finished, tmp_path, monkeypatch, family):
    monkeypatch.setattr(page, "brain_figures", lambda view: [])  # they take most of the time
    study = load_finished(Workspace(finished))
    study = replace(study, families={family: study.families[family]})
    shown = page.write_report(study, tmp_path)
    assert words(tmp_path).count("No such experiment ran") == 2
    assert {each.file for each in shown} == {path.name for path in tmp_path.glob("figures/*")}
    assert (tmp_path / "figures" / f"auc_{family}.svg").is_file()
