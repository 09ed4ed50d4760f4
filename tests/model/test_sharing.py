"""What a model shares of its cohort gives nobody back."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from subprofile.images.grid import Grid
from subprofile.model.sharing import Sharing
from subprofile.study.data import StudyData
from subprofile.study.features.ssm import ReferenceGroups
from subprofile.study.settings import Pattern, TrainingSettings
from tests.study.cohorts import make_people


def test_people_of_a_tiny_group_enter_nothing_unless_joined_with_enough_others():
    people = make_people({"A": {"HC": 12, "PD": 12, "AD": 3}, "B": {"PD": 1, "AD": 3}})
    sharing = Sharing.of(people, 5, np.arange(3))
    lone = (people.center == "B") & (people.diagnosis == "PD")
    for members in (people.is_control, people.diagnosis == "PD", people.diagnosis != ""):
        assert sharing.weights(members).sum() == pytest.approx(1)
        assert not sharing.weights(members)[lone].any() and not sharing.drawn(members)[lone].any()
    assert sharing.can_show(people.diagnosis == "AD")
    assert not sharing.can_show((people.diagnosis == "AD") & (people.center == "A"))


def test_a_lone_patient_among_enough_controls_is_in_no_reference_group():
    people = make_people({"A": {"HC": 12, "PD": 12}, "B": {"HC": 12, "PD": 1}})
    data = StudyData(people, {"pdrp": Pattern(disease="PD")})
    members = ReferenceGroups(data, TrainingSettings()).members["pdrp"]
    np.testing.assert_array_equal(~members, (people.center == "B") & ~people.is_control)


def test_a_shared_mean_holds_nothing_of_another_groups_disease():
    people = make_people({"A": {"HC": 6, "PD": 30}, "B": {"HC": 9}}, scans=2)
    members = people.is_control & (people.center == "A")
    assert Sharing.of(people, 5, np.arange(3)).weights(members) @ ~members == pytest.approx(0)


@pytest.mark.parametrize("size", [6, 20, 100])
def test_two_cohorts_that_differ_by_one_person_do_not_give_that_person(size):
    found = []
    for seed in range(40):
        scans, means = np.random.default_rng(seed).normal(size=(20 + size, 500)), []
        for count in (size, size - 1):
            people, x = make_people({"A": {"HC": 20, "PD": count}}), scans[: 20 + count]
            means.append(Sharing.of(people, 5, x).weights(~people.is_control) @ x)
        found.append(np.corrcoef(means[0] - means[1], scans[-1])[0, 1])
    assert max(found) < 0.5


def test_the_mean_image_ends_at_the_brains_rim():
    grid = Grid((40, 40, 40), np.diag([4.0, 4, 4, 1]))
    radius = 4 * np.linalg.norm(np.indices(grid.shape) - 20, axis=0)
    head = np.where((radius < 50) & (radius > 15), 1, 0.2).astype(np.float32)
    head[20, 37:, 20] = 1  # a bright spot in the face

    class Store(SimpleNamespace):
        def __len__(self):
            return 12

        def read(self, row):
            return head.ravel() * (row + 1)

    people, store = make_people({"A": {"HC": 12}}), Store(grid=grid, levels=np.arange(1, 13))
    mean = Sharing.of(people, 5, store.levels).mean_image(store)
    np.testing.assert_allclose(mean[radius < 54], head[radius < 54], rtol=1e-5)
    assert not mean[radius > 58].any()


def test_the_random_part_does_not_follow_the_main_ways_in_which_scans_differ():
    people, rng = make_people({"A": {"HC": 40}}), np.random.default_rng(0)
    main = rng.normal(size=500)
    logs = 0.1 * (np.outer(rng.normal(size=40), main) + rng.normal(size=(40, 500)))
    store = SimpleNamespace(
        levels=np.ones(40),
        mean=lambda: np.ones(500, np.float32),
        valid=lambda: np.ones(500, bool),
        read=lambda row, voxels: np.exp(logs[row, voxels]),
    )
    sharing, along = Sharing.of_scans(people, 5, store), []
    for seed in range(20):
        weights = replace(sharing, seed=seed).weights(people.is_control)
        assert weights.sum() == pytest.approx(1)
        along.append(np.corrcoef((weights - 1 / 40) @ logs, main)[0, 1])
    # A plain mixture gives about 0.6.
    assert np.sqrt(np.mean(np.square(along))) < 0.25
