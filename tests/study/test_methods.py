"""What the default methods do to simulated scans, and classifiers on the seam."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks.cohorts import scan_study
from subprofile.errors import InputError
from subprofile.methods.rule import score
from subprofile.study.classifiers.estimator import own_classifiers
from subprofile.study.data import StudyData
from subprofile.study.evaluate import Evaluator
from subprofile.study.features.maker import FeatureMaker
from subprofile.study.outcome import run_experiment
from subprofile.study.results import Variant
from subprofile.study.settings import Experiment, StudySettings
from subprofile.study.splits import splits
from subprofile.study.statistics.intervals import estimates
from tests.study.cohorts import EVERYTHING, make_data, make_people, make_uptake, study_settings

WITHIN = Experiment(family="within", classes=["HC", "AD"], centers=["A"])
ONCE = {"validation": {"folds": 5, "repeats": 1}}


def test_age_leaves_the_scores_and_asymmetry_raises_the_auc():
    settings = StudySettings(**ONCE)
    data = scan_study(settings, seed=3, center_effect=0, groups={"A": {"HC": 100, "AD": 90}})
    found = {}
    for covariates in ([], ["age"]):
        maker = FeatureMaker(data, settings.model_copy(update={"covariates": covariates}))
        held_out = Evaluator(maker, WITHIN).run().held_out
        scores = score(held_out[Variant("adrp", "svm")].support)[0]
        found[bool(covariates)] = np.corrcoef(scores[:100], data.people.age[:100])[0, 1]
    assert found[False] > 0.35 and abs(found[True]) < 0.25
    plain, bilateral = (
        estimates(held_out[Variant(name, "gmlvq")]).auc.value for name in ("adrp", "bilateral")
    )
    assert 1 - bilateral < 0.8 * (1 - plain)


def table_study(groups, seed, effect):
    people = make_people({"A": groups})
    x = np.random.default_rng(seed).normal(size=(len(people), 8))
    x[~people.is_control, :4] += effect
    return StudyData(people, matrices={"table": x}, columns=list("abcdefgh"))


def test_gmlvq_treats_a_small_class_like_a_large_one():
    rates = []
    for seed in range(8):
        maker = FeatureMaker(table_study({"HC": 150, "AD": 15}, seed, 0.7), StudySettings(**ONCE))
        held_out = Evaluator(maker, WITHIN).run(with_baselines=False).held_out
        rates.append([estimates(held).sensitivity.value for held in held_out.values()])
    gmlvq, svm = np.mean(rates, axis=0)
    assert gmlvq > 0.55 and gmlvq > svm - 0.1


def test_bilateral_features_serve_a_harmonized_classifier_of_the_users():
    people, settings = make_people(), study_settings(*EVERYTHING, "harmonization.families=[pooled]")
    data = make_data(people, make_uptake(people, disease=0.05), settings)
    own = own_classifiers({"logistic": LogisticRegression()}, 0)
    results = run_experiment(data, "E21", settings.experiments["E21"], settings, own).results
    aucs = [r.auc.value for r in results if r.variant[:2] == ("bilateral", "logistic")]
    assert len(aucs) == 4 and min(aucs) > 0.8


def test_any_scikit_learn_classifier_runs_on_our_splits():
    data, settings = table_study({"HC": 30, "AD": 30}, 0, 0.5), StudySettings(**ONCE, covariates=[])
    own = own_classifiers({"logistic": LogisticRegression()}, 0)
    outcome = run_experiment(data, "E1", WITHIN, settings, own)
    x, y, expected = data.matrices["table"], data.people.labels(WITHIN), []
    for split in splits(data.people, WITHIN, y, settings):
        fitted = LogisticRegression().fit(x[split.train], y[split.train])
        expected.append(roc_auc_score(y[split.test], fitted.decision_function(x[split.test])))
    (result,) = (each for each in outcome.results if each.variant.classifier == "logistic")
    assert_allclose(result.auc.value, np.mean(expected))
    assert "logistic" in {test.against for test in outcome.comparisons}


@pytest.mark.parametrize(
    "own", [{"svm": LogisticRegression()}, {"a/b": LogisticRegression()}, {"a": LinearRegression()}]
)
def test_a_classifier_that_cannot_run_is_refused(own):
    with pytest.raises(InputError):
        own_classifiers(own, 0)


def test_local_matrices_and_a_rank_can_be_switched_on():
    data = table_study({"HC": 60, "AD": 60}, 0, 0)
    data.matrices["table"][60:, :4] *= 3
    data.matrices["table"][:60, 4:] *= 3
    settings = StudySettings(**ONCE, classifiers=["gmlvq", "lgmlvq"], gmlvq={"rank": 4})
    gmlvq, lgmlvq, *_ = run_experiment(data, "E1", WITHIN, settings).results
    assert len(gmlvq.gmlvq.eigenvalues) == 4
    assert lgmlvq.auc.value > 0.9 > 0.7 > gmlvq.auc.value
