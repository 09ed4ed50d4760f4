from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from subprofile.study.baselines import baselines
from subprofile.study.splits import splits
from tests.study.cohorts import EVERYTHING, evaluator_for, make_people, make_uptake, study_settings

EVERYWHERE = [
    *EVERYTHING,
    "tuning.families=[within, center, pooled, transfer]",
    "harmonization.families=[center, pooled, transfer]",
]


def first_split(evaluator, method="none"):
    arguments = evaluator.people, evaluator.experiment, evaluator.labels, evaluator.settings
    return next(splits(*arguments, cross_fit=method != "none"))


def learned(evaluator, split, method):
    """What the split's models, harmonizer included, make of every scan that it does not test."""
    others = np.setdiff1d(np.arange(len(evaluator.people)), split.test)
    models = evaluator.train(split, method)
    return {v: model.support[others] for v, model in models if v.harmonization != "unlabeled"}


@pytest.mark.parametrize(
    ("name", "method", "folds"),
    [(name, "none", 3) for name in ("E4", "E9", "E14", "E22", "E25", "E26", "E31")]
    # With more folds, the inner ones are shared.
    + [("E4", "none", 10), ("E21", "none", 5), ("E22", "combat", 7)]
    + [
        (name, method, 3)
        for name in ("E22", "E25", "E26")
        for method in ("controls", "combat", "irma")
    ],
)
def test_no_model_depends_on_a_tested_persons_scan_or_label(name, method, folds):
    settings, people = study_settings(*EVERYWHERE, f"validation.folds={folds}"), make_people()
    uptake = make_uptake(people, disease=0.02, center=0.03)
    evaluator = evaluator_for(name, people, uptake, settings)
    split = first_split(evaluator, method)
    before = learned(evaluator, split, method)

    changed, diagnosis = uptake.copy(), people.diagnosis.copy()
    changed[split.test] = make_uptake(people, seed=1, center=0.5)[split.test]
    diagnosis[split.test] = np.where(diagnosis[split.test] == "HC", "PD", "HC")
    age = people.age.copy()
    age[split.test] += 20
    others = replace(people, diagnosis=diagnosis, age=age)
    after = learned(evaluator_for(name, others, changed, settings), split, method)
    for variant, support in before.items():
        assert_array_equal(after[variant], support)
        assert np.isfinite(support).all(axis=1).sum() >= len(split.train)

    # The same comparison does notice a change to a training scan.
    changed[split.train[0]] = changed[split.test[0]]
    moved = learned(evaluator_for(name, people, changed, settings), split, method)
    assert not any(np.allclose(moved[v], before[v], equal_nan=True) for v in before)


@pytest.mark.parametrize("protocol", ["held_out", "published"])
def test_no_baseline_depends_on_a_tested_persons_label(protocol):
    settings, people = (
        study_settings(f"protocol={protocol}", "features=regions", "covariates=auto"),
        make_people(),
    )
    uptake = make_uptake(people, disease=0.02)
    evaluator = evaluator_for("E22", people, uptake, settings)
    split, diagnosis = first_split(evaluator), people.diagnosis.copy()
    diagnosis[split.test] = np.where(diagnosis[split.test] == "HC", "PD", "HC")
    other = evaluator_for("E22", replace(people, diagnosis=diagnosis), uptake, settings)
    first, second = (
        [guess(each.labels, split) for guess in baselines(each.maker, each.experiment).values()]
        for each in (evaluator, other)
    )
    assert len(first) == 5
    assert_allclose(first, second, rtol=0, atol=0)


def test_adapting_to_unlabeled_scans_reads_no_tested_label():
    settings, people = study_settings(*EVERYTHING, "tuning.families=[]"), make_people()
    uptake, found = make_uptake(people, disease=0.03, center=0.05), []
    split = first_split(evaluator_for("E24", people, uptake, settings))
    for _ in range(2):
        models = dict(evaluator_for("E24", people, uptake, settings).train(split))
        found.append([m.support for v, m in models.items() if v.harmonization == "unlabeled"])
        diagnosis = people.diagnosis.copy()
        diagnosis[split.test] = diagnosis[split.test[::-1]]
        people = replace(people, diagnosis=diagnosis)
    assert len(found[0]) == 10
    assert_array_equal(*found)


def mean_results(names, people, seeds, *overrides, **effects):
    rows = []
    for seed in range(seeds):
        settings, uptake = (
            study_settings(f"seed={seed}", *overrides),
            make_uptake(people, seed, **effects),
        )
        for name in names:
            evaluator = evaluator_for(name, people, uptake, settings)
            evaluator.feature_sets = [evaluator.maker.lead]
            for variant, held in evaluator.run(with_baselines=False).held_out.items():
                figures = {key: held.by_fold(key).mean() for key in ("auc", "balanced_accuracy")}
                rows.append({"family": evaluator.experiment.family, **variant._asdict(), **figures})
    keys = ["family", "classifier", "tuned", "harmonization"]
    return pd.DataFrame(rows).groupby(keys)[["auc", "balanced_accuracy"]].mean()


def test_every_family_is_at_chance_without_effects():
    names = [f"E{number}" for number in range(1, 33)]
    means = mean_results(names, make_people(), 5, "harmonization.families=[]", *EVERYTHING)
    assert means.index.get_level_values("family").nunique() == 4
    assert_allclose(means, 0.5, atol=0.05)


def test_harmonized_transfers_stay_at_chance_when_case_mix_differs_by_center():
    groups = {
        "CUN": {"HC": 15, "PD": 70},
        "UGOSM": {"HC": 70, "PD": 15},
        "UMCG": {"HC": 25, "PD": 25, "AD": 9},
    }
    names = [f"E{number}" for number in range(23, 29)]
    means = mean_results(names, make_people(groups), 6, "tuning.families=[]", center=0.05)
    assert len(means) == 10
    assert_allclose(means, 0.5, atol=0.05)


def test_two_scans_of_one_person_do_not_meet_across_any_split():
    people = make_people(scans=2)
    assert_allclose(mean_results(["E1", "E4", "E22"], people, 5), 0.5, atol=0.07)
    evaluator = evaluator_for("E22", people, make_uptake(people), study_settings())
    outer = first_split(evaluator)
    for split in [outer, *outer.inner(people, evaluator.labels, 3, 0)]:
        assert not set(people.person[split.train]) & set(people.person[split.hidden])
    assert {len(held.truth) for held in evaluator.run().held_out.values()} == {228}


@pytest.mark.parametrize("folds", [4, 5, 6, 7, 10, 16])
def test_shared_inner_folds_score_every_training_scan_and_never_train_on_a_tested_one(folds):
    people, settings = make_people(scans=2), study_settings(f"validation.folds={folds}")
    experiment = settings.experiments["E9"]
    labels = people.labels(experiment)
    outer = list(splits(people, experiment, labels, settings))
    assert len({id(part) for split in outer for part in split.shared}) <= 10
    for split in outer:
        assert {row for part in split.shared for row in part.test} >= set(split.train)
        for part in split.shared:
            assert part.hidden[split.test].all() and part.hidden[part.test].all()
            assert not set(people.person[part.train]) & set(people.person[part.hidden])
            assert len(part.train) >= 0.4 * len(split.train)
            assert set(labels[part.train]) == {0, 1, 2}


def test_planted_effects_are_found_and_harmonizing_mends_the_threshold():
    means = mean_results(["E1", "E15", "E23", "E24"], make_people(), 3, disease=0.04, center=0.15)
    assert (means.loc[["within", "center"], "auc"] > 0.9).all()
    accuracy = (
        means.loc["transfer", "balanced_accuracy"]
        .xs(False, level="tuned")
        .groupby("harmonization")
        .mean()
    )
    assert accuracy["controls"] > accuracy["none"] + 0.05
    assert accuracy["unlabeled"] > accuracy["none"] + 0.05


def test_harmonized_pooled_results_stay_at_chance_when_case_mix_differs_by_center():
    groups = {
        "CUN": {"HC": 6, "PD": 60},
        "UGOSM": {"HC": 50, "PD": 15},
        "UMCG": {"HC": 15, "PD": 15, "AD": 9},
    }
    options = ["harmonization.families=[pooled]", "patterns.pdrp.centers=[]"]
    means = mean_results(["E17"], make_people(groups), 12, *options, center=0.03)
    assert (means.xs("none", level="harmonization")["auc"] > 0.65).all()
    assert_allclose(means.drop("none", level="harmonization"), 0.5, atol=0.06)


def test_harmonizers_count_people_and_not_scans():
    once, thrice = make_people(), make_people(scans=3)
    uptake, found = make_uptake(once, center=0.01), []
    for people in (once, thrice):
        evaluator = evaluator_for("E24", people, uptake[people.person], study_settings())
        (_, model), *_ = evaluator.train(first_split(evaluator, "irma"), "irma")
        found.append(np.abs(model.x[: len(once)]))
    assert_allclose(*found, atol=1e-6)
