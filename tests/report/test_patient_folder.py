"""A folder of patient pages over several calls, with a small stored model."""

import numpy as np
import pandas as pd
import pytest

from subprofile import Predictor
from subprofile.errors import InputError
from subprofile.images.volumes import write_volume
from subprofile.report.patient.folder import with_pages
from subprofile.report.patient.index import page_name
from tests.commands import ROOT
from tests.model.tables import cohort, table_model, written


@pytest.fixture(scope="module")
def predictor():
    return Predictor(ROOT / "tests/model/format1/model")


def scan(predictor, path, seed):
    space = predictor.model.space
    noise = np.random.default_rng(seed).normal(1, 0.02, space.grid.shape)
    path.parent.mkdir(exist_ok=True)
    write_volume(path, (space.mean_image * noise).astype("f4"), space.grid)
    return path


def write_pages(predictor, folder, *inputs):
    """The text of every page that the folder then holds."""
    with with_pages(predictor, predictor.cases(inputs), folder) as predictions:
        list(predictions)
    return {page.name: page.read_text("utf-8") for page in sorted(folder.glob("0*.html"))}


def test_two_scans_of_one_name_keep_their_pages_and_are_told_apart(predictor, tmp_path):
    a, b = (scan(predictor, tmp_path / name / "wpet.nii", ord(name)) for name in "ab")
    first = write_pages(predictor, tmp_path / "pages", a)
    both = write_pages(predictor, tmp_path / "pages", b)
    assert list(both) == ["0001_wpet.html", "0001_wpet_2.html"]
    assert both["0001_wpet.html"] == first["0001_wpet.html"]
    assert "<h1>b/wpet.nii</h1>" in both["0001_wpet_2.html"]
    index = (tmp_path / "pages/index.html").read_text("utf-8")
    assert '"0001_wpet.html">a/wpet.nii<' in index and '"0001_wpet_2.html">b/wpet.nii<' in index
    assert tmp_path.name not in index + "".join(both.values())
    # In another order, each scan still has one page.
    assert list(write_pages(predictor, tmp_path / "pages", b, a)) == [
        "0001_wpet_2.html",
        "0002_wpet.html",
    ]


def test_pages_that_are_drawn_side_by_side_equal_those_drawn_in_turn(predictor, tmp_path):
    scans = [scan(predictor, tmp_path / f"{seed}.nii", seed) for seed in range(10)]
    in_turn, together = (
        write_pages(Predictor(predictor.model, threads=count), tmp_path / str(count), *scans)
        for count in (1, 4)
    )
    assert len(in_turn) == len(scans)
    assert in_turn == together


def test_the_next_patient_under_the_same_path_gets_a_page_of_their_own(predictor, tmp_path):
    path = tmp_path / "wpet.nii"
    assert "Refused" in write_pages(predictor, tmp_path, path)["0001_wpet.html"]
    for seed, count in ((0, 1), (0, 1), (1, 2)):
        pages = write_pages(predictor, tmp_path, scan(predictor, path, seed))
        assert len(pages) == count and "Refused" not in "".join(pages.values())
    assert "<h1>wpet.nii (2)</h1>" in pages["0001_wpet_2.html"]


def test_no_file_of_the_users_is_replaced_and_a_deleted_page_leaves_the_index(predictor, tmp_path):
    a, b = (scan(predictor, tmp_path / f"{name}.nii", ord(name)) for name in "ab")
    (tmp_path / "0001_a.html").write_text("theirs")
    assert write_pages(predictor, tmp_path, a)["0001_a.html"] == "theirs"
    (page := tmp_path / "0001_a_2.html").write_text("edited")
    with pytest.raises(InputError, match="would be overwritten"):
        write_pages(predictor, tmp_path, a)
    assert page.read_text() == "edited"
    page.unlink()
    write_pages(predictor, tmp_path, b)
    assert "a.nii" not in (tmp_path / "index.html").read_text("utf-8")
    ignored = (tmp_path / ".gitignore").read_text().split()
    assert {"/index.html", "/index.json", "/regions.csv"} <= set(ignored)


def test_a_model_of_format_1_gets_pages_but_no_regional_z(predictor, tmp_path):
    (page,) = write_pages(predictor, tmp_path, scan(predictor, tmp_path / "a.nii", 0)).values()
    assert "What drove the score" in page and "controls of all ages" in page
    assert pd.read_csv(tmp_path / "regions.csv").empty


def test_a_page_names_a_whole_id_but_no_folder(predictor, tmp_path):
    path = scan(predictor, tmp_path / "Smith" / "pet.nii", 0)
    (tmp_path / "t.csv").write_text(f"participant_id,scan\n2019/034,{path}\nlost,gone.nii\n")
    pages = write_pages(predictor, tmp_path / "pages", tmp_path / "t.csv")
    assert "2019/034" in pages["0001_2019_034.html"] and "pet.nii" in pages["0001_2019_034.html"]
    assert "was not found" in pages["0002_lost.html"]
    assert all("Smith" not in page and tmp_path.name not in page for page in pages.values())


def test_names_steer_neither_files_nor_markup(tmp_path):
    assert page_name(3, "../../a b/..") == "0003_a_b.html"
    table = cohort(classes=("HC", "<i>PD"))
    rows = table[:2].assign(participant_id=["../<b>up", '"</style><b>down'])
    pages = write_pages(Predictor(table_model(table)), tmp_path, written(rows, tmp_path / "t.csv"))
    assert len(pages) == 2
    for page in [*pages.values(), (tmp_path / "index.html").read_text("utf-8")]:
        assert "&lt;b&gt;" in page and "<i>" not in page and "<b>" not in page
        assert "SIMULATED<" not in page
