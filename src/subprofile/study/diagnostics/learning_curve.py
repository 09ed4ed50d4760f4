"""How a result depends on the number of people that it was trained on."""

import numpy as np

from subprofile.study.data import People, StudyData
from subprofile.study.evaluate import Evaluator
from subprofile.study.features.maker import FeatureMaker
from subprofile.study.results import Result, Stored
from subprofile.study.settings import TrainingSettings
from subprofile.study.splits import Split, splits
from subprofile.study.statistics.estimate import Estimate
from subprofile.study.statistics.intervals import estimates
from subprofile.study.statistics.metrics import Collector

SHARES = (0.2, 0.4, 0.7, 1.0)
# The curve's shape needs no more, and each costs a fit at every size.
_MOST_REPEATS = 2
_FEWEST_IN_CLASS = 4


class LearningPoint(Stored):
    people: int  # in a training set
    auc: Estimate
    balanced_accuracy: Estimate


def learning_curve(
    data: StudyData, result: Result, settings: TrainingSettings
) -> list[LearningPoint]:
    """On the result's own test sets, with everything refitted on part of each training set."""
    evaluator = Evaluator(FeatureMaker(data, settings), result.design)
    evaluator.feature_sets = [result.variant.features]
    wanted = result.variant.classifier
    evaluator.classifiers = [each for each in evaluator.classifiers if each.name == wanted]
    people, labels = data.people, evaluator.labels
    whole = [s for s in splits(people, result.design, labels, settings) if s.repeat < _MOST_REPEATS]
    smallest = min(
        len(np.unique(people.person[split.train[labels[split.train] == code]]))
        for split in whole
        for code in range(len(result.design.classes))
    )
    points = []
    for share in (share for share in SHARES if share * smallest >= _FEWEST_IN_CLASS):
        collector, sizes = Collector(people, labels), []
        for split in (thinned(each, people, labels, share, settings.seed) for each in whole):
            # The first is the untuned one, and tuning does not start until the next is asked for.
            _, trained = next(evaluator.train(split))
            support = trained.support[split.test]
            collector.add(split.repeat, split.fold, split.test, support)
            sizes.append(len(np.unique(people.person[split.train])))
        found = estimates(collector.finish())
        size = round(np.mean(sizes))
        points.append(
            LearningPoint(people=size, auc=found.auc, balanced_accuracy=found.balanced_accuracy)
        )
    return points


def thinned(split: Split, people: People, labels: np.ndarray, share: float, seed: int) -> Split:
    """With this share of each class's people. A larger share keeps those of a smaller one."""
    rng = np.random.default_rng([seed, split.repeat, split.fold])
    dropped = np.zeros(len(people), dtype=bool)
    for code in np.unique(labels[split.train]):
        members = np.unique(people.person[split.train[labels[split.train] == code]])
        dropped |= np.isin(people.person, rng.permutation(members)[round(share * len(members)) :])
    if not dropped.any():
        return split
    train = split.train[~dropped[split.train]]
    return Split(train, split.test, split.hidden | dropped, split.repeat, split.fold)
