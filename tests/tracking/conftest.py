import shutil

import pytest

from subprofile import Settings, run_study
from subprofile.tracking.backend import Store
from tests.tracking.stores import SMALL, table


@pytest.fixture(scope="session")
def tracked(made_once):
    """A small study of a feature table, with its store. Copy it before opening that."""
    return made_once("tracked", lambda folder: run_study(table(), folder, SMALL))


@pytest.fixture
def study(tracked, tmp_path):
    """That study, away from where it was made."""
    return shutil.copytree(tracked, tmp_path / "my study")


@pytest.fixture
def rerun(made_once, tracked, tmp_path):
    """That study, after its user renamed an experiment and ran it again with another svm.C."""

    def make(folder):
        shutil.copytree(tracked, folder)
        with Store.of(folder).open() as client:
            found = client.get_experiment_by_name("subprofile/pooled")
            client.rename_experiment(found.experiment_id, "mine")
        run_study(table(), folder, Settings(**dict(SMALL) | {"svm": {"C": 0.01}}))

    return shutil.copytree(made_once("rerun", make), tmp_path / "my second study")
