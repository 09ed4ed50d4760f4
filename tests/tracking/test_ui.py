"""The way through the UI that the manual describes, in a browser that has never seen it."""

import json
import re
from subprocess import PIPE

import pytest

from subprofile.model.folder import read_files
from subprofile.tracking.backend import Store
from subprofile.tracking.model.run import ModelFacts
from subprofile.tracking.registry import register
from tests.commands import free_port, started


def test_from_the_printed_address_to_runs_a_comparison_and_the_model(rerun, browser_page):
    register(Store.of(rerun), "subprofile", ModelFacts(read_files(rerun)))
    reported = json.loads((rerun / "summary.json").read_text())
    page, outside = browser_page, []
    page.set_default_timeout(90_000)
    with started("subprofile", "ui", rerun, "--port", free_port(), stderr=PIPE, text=True) as ui:
        address = re.search(r"http://\S+", ui.stderr.readline())[0]
        home = address.partition("#")[0]
        page.route(
            lambda url: not url.startswith(home),
            lambda route: (outside.append(route.request.url), route.abort()),
        )

        def open_studies():
            page.goto(address)
            studies = page.get_by_role("link", name=re.compile("^study "))
            studies.nth(1).wait_for()
            return studies

        open_studies()
        for row in (0, 1):
            page.locator(f'[row-index="{row}"] input[type=checkbox]').first.check()
        page.get_by_role("button", name="Compare").click()
        page.get_by_role("row", name=re.compile(r"svm\.C.*0\.01")).first.wait_for()

        open_studies().first.click()
        page.get_by_text("Show more").click()
        page.goto(home + page.get_by_role("link", name="transfer").first.get_attribute("href"))
        for classifier in ("gmlvq", "svm"):
            group = page.locator("[row-index]", has_text=f"Group: {classifier}")
            row = page.locator(f'[row-index="{group.get_attribute("row-index")}"]')
            mean = row.locator('[col-id="metrics.`auc`"]').inner_text()
            assert float(mean.split()[0]) == pytest.approx(
                reported["transfer"][classifier]["auc"], abs=1e-4
            )

        page.goto(f"{home}#/experiments")
        page.get_by_role("link", name="subprofile/within").click()
        page.get_by_role("link", name=re.compile("^E1 table gmlvq: PD vs HC at A, AUC")).click()

        page.get_by_text("Model registry").click()
        page.get_by_role("link", name="Version 1", exact=True).click()
        page.get_by_text("subprofile predict 'models:/subprofile/1' TABLE.csv").wait_for()
        page.get_by_text("held_out_centers").wait_for()
        assert page.request.get(f"{home}ajax-api/3.0/mlflow/assistant/config").status == 404
    assert not outside
