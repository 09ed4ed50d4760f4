"""Adapting to a center, and models that know only centers, on feature tables."""

import numpy as np
import pytest

from subprofile import Predictor
from subprofile.errors import InputError
from tests.model.tables import cohort, table_model, written


@pytest.fixture(scope="module")
def model():
    return table_model(cohort())


def adapted(model, table, path):
    predictor = Predictor(model)
    predictor.adapt(written(table, path))
    return [list(each.probabilities.values()) for each in predictor.predict(path)]


def test_any_constant_offset_at_a_center_is_removed_whole(model, tmp_path):
    near, far = (cohort(1, shifts={"New": shift}) for shift in (0, 40))
    found = [adapted(model, table, tmp_path / "t.csv") for table in (near, far)]
    np.testing.assert_allclose(*found, atol=1e-9)


def test_patients_under_an_unknown_column_name_are_not_taken_for_controls(model, tmp_path):
    table = cohort(1, shifts={"New": 0}).rename(columns={"diagnosis": "Befund"})
    with pytest.raises(InputError, match="names patients"):
        adapted(model, table, tmp_path / "t.csv")


def test_copies_of_one_control_count_once(model, tmp_path):
    table = cohort(1, shifts={"New": 0}).iloc[[0] * 15].assign(participant_id=range(15))
    with pytest.raises(InputError, match="has 1 usable"):
        adapted(model, table, tmp_path / "t.csv")


def test_a_model_that_learned_only_the_center_is_never_confident(tmp_path):
    table = cohort(effect=0, classes=("HC", "PD"), shifts={"A": 0, "B": 6})
    predictor = Predictor(
        table_model(table[(table["center"] == "A") == (table["diagnosis"] == "HC")])
    )
    found = predictor.predict(written(table, tmp_path / "t.csv"))
    assert max(each.probabilities["PD"] for each in found) > 0.9
    assert not any(each.confident for each in found)
    assert "center alone" in found[0].note


def test_many_blanks_cost_only_their_own_rows(model, tmp_path):
    table = cohort(1)
    table.loc[:29, "f2"] = np.nan
    found = Predictor(model).predict(written(table, tmp_path / "t.csv"))
    assert [each.status for each in found] == ["refused"] * 30 + ["ok"] * 90
