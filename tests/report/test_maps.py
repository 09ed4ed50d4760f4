"""Maps of classifiers and pattern scores, on simulated scans in memory."""

from functools import cache

import numpy as np
import pytest

from subprofile.cohort.simulate import SimulationSettings, Simulator, people
from subprofile.methods.bilateral import Cubes
from subprofile.model.sharing import Sharing
from subprofile.study.data import BILATERAL, People, StudyData
from subprofile.study.evaluate import Evaluator
from subprofile.study.features.maker import FeatureMaker
from subprofile.study.maps.classifier_maps import MapOrder, Mapper
from subprofile.study.maps.patterns import fit_pattern
from subprofile.study.maps.voxels import Voxels
from subprofile.study.maps.weight_maps import recipe
from subprofile.study.settings import Experiment, Pattern, TrainingSettings


@cache
def simulated(seed, **sizes):
    settings = SimulationSettings(seed=seed, voxel_size=8, groups={"A": sizes})
    simulator, table = Simulator(settings), people(settings)
    uptake = np.array([simulator.scan(person)[simulator.brain] for person in table.itertuples()])
    return simulator, table, uptake


def mapper_of(simulator, table, uptake, conceal=True):
    logs, index = np.log(uptake, dtype=float), np.flatnonzero(simulator.brain)
    everything = np.ones(len(index), bool)
    voxels = Voxels(simulator.grid, index, uptake, {"adrp": everything}, {"adrp": logs.mean(1)})
    cubes = Cubes.of(simulator.grid.shape, simulator.grid.affine, index)
    data = StudyData(
        People.from_rows(table, "HC"),
        {"adrp": Pattern(disease="AD")},
        voxels.grams(),
        {BILATERAL: cubes.features(logs)},
    )
    sharing = Sharing.of(data.people, 5, logs.mean(1))
    return Mapper(data, voxels, cubes, everything, sharing.concealed if conceal else np.copy)


def gmlvq_maps(mapper, classes, features):
    """By file name, with the folds' models."""
    settings = TrainingSettings(validation={"folds": 3, "repeats": 1}, covariates=[])
    design = Experiment(family="within", classes=classes, centers=["A"])
    evaluator = Evaluator(FeatureMaker(mapper.data, settings), design)
    evaluator.feature_sets, evaluator.classifiers = [features], evaluator.classifiers[:1]
    (models,) = evaluator.run(with_baselines=False).models.values()
    result = {"experiment": "E", "features": features, "classifier": "gmlvq"}
    found = mapper.maps([MapOrder(recipe(models, evaluator.controls), result, classes, True)])
    names = ((entry.file.partition("gmlvq_")[2], entry, values) for entry, values in found)
    return {name.removesuffix(".nii.gz"): pair for name, *pair in names}, models


def correlation(first, second):
    return np.corrcoef(first, second)[0, 1]


def test_prototypes_are_changes_from_the_controls():
    simulator, table, uptake = simulated(1, HC=40, PD=40, AD=40)
    logs = np.log(uptake) - np.log(uptake).mean(axis=1, keepdims=True)
    means = {label: logs[table["diagnosis"] == label].mean(axis=0) for label in ("HC", "PD", "AD")}
    mapper = mapper_of(simulator, table, uptake)
    # From the mean of these two, one prototype would be the reverse of the other.
    maps, _ = gmlvq_maps(mapper, ["PD", "AD"], "adrp")
    for label in ("PD", "AD"):
        entry, values = maps[f"prototype_{label.lower()}"]
        assert entry.against == "HC"
        assert correlation(values, means[label] - means["HC"]) > 0.5
    assert correlation(maps["difference_ad_pd"][1], means["AD"] - means["PD"]) > 0.7


def test_bilateral_maps_give_the_score_and_show_asymmetry_where_disease_is():
    simulator, table, uptake = simulated(1, HC=40, PD=40, AD=40)
    mapper = mapper_of(simulator, table, uptake)
    maps, models = gmlvq_maps(mapper, ["HC", "AD"], BILATERAL)
    entry, _ = maps["mean_weights_ad"]
    one_voxel = np.unique(mapper.cubes.labels, return_index=True)[1][: mapper.cubes.pairs]
    weights = np.hstack(
        [maps[f"{part}_weights_ad"][1][one_voxel] for part in ("mean", "asymmetry")]
    )
    expected = np.mean([np.diff(model.rule.support(model.x))[:, 0] for model in models], axis=0)
    found = mapper.data.matrices[BILATERAL] @ weights + entry.offset
    studied = table["diagnosis"] != "PD"
    np.testing.assert_allclose(found[studied], expected[studied], atol=1e-4)

    planted = simulator.patterns["adrp"][simulator.brain]
    lowest = planted < np.quantile(planted, 0.1)
    assert correlation(maps["mean_prototype_ad"][1], planted) > 0.7
    asymmetry = maps["asymmetry_prototype_ad"][1]
    assert asymmetry[lowest].mean() > 2 * abs(asymmetry[~lowest].mean())


def likeness_to_the_change(features, seed, patients_at_b, conceal=True):
    """Of each person, at most, to what the last one's leaving changes in a map of center A."""
    simulator, table, uptake = simulated(seed, HC=17, AD=13)
    table = table.assign(center=["B"] * 5 + ["A"] * (25 - patients_at_b) + ["B"] * patients_at_b)
    logs = np.log(uptake) - np.log(uptake).mean(axis=1, keepdims=True)
    both = (mapper_of(simulator, table[:n], uptake[:n], conceal) for n in (30, 29))
    with_them, without = (gmlvq_maps(each, ["HC", "AD"], features)[0] for each in both)
    names = [name for name in without if "prototype" in name or "direction" in name]
    changes = [with_them[name][1] - without[name][1] for name in names]
    found = np.corrcoef(changes, logs - logs[:29].mean(axis=0))[: len(names), len(names) :]
    return np.abs(found).max(axis=0)


@pytest.mark.parametrize("features", ["adrp", BILATERAL])
def test_prototypes_of_two_studies_do_not_give_the_lone_person_between_them(features):
    assert max(likeness_to_the_change(features, seed, 1)[-1] for seed in range(3)) < 0.5


def test_only_plain_prototypes_single_out_a_member_of_the_reference_group():
    for conceal in (True, False):
        likest = [likeness_to_the_change("adrp", seed, 6, conceal).argmax() for seed in range(3)]
        assert (29 in likest) != conceal


def test_pattern_scores_lose_age_and_a_new_scan_is_scored_alike():
    simulator, table, uptake = simulated(2, HC=120, AD=60, PD=10)
    mapper = mapper_of(simulator, table, uptake)
    controls, others = mapper.data.people.is_control, (table["diagnosis"] == "PD").to_numpy()
    makers = [FeatureMaker(mapper.data, TrainingSettings(covariates=c)) for c in ([], ["age"])]
    plain, adjusted = (fit_pattern(maker, mapper.voxels, "adrp") for maker in makers)
    age = table["age"].to_numpy(float)
    assert correlation(plain.z[controls], age[controls]) > 0.35
    assert abs(correlation(adjusted.z[controls], age[controls])) < 0.1
    raw = np.log(uptake[others], dtype=float) @ adjusted.weights
    raw -= adjusted.adjustment.effect(age[others, None])[:, 0]
    np.testing.assert_allclose((raw - adjusted.mean) / adjusted.sd, adjusted.z[others], atol=1e-6)
