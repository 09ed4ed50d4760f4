"""Classifiers' maps, made from their recipes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, combinations

import numpy as np

from subprofile.methods.bilateral import Cubes
from subprofile.names import slugs
from subprofile.study.data import BILATERAL, StudyData
from subprofile.study.features.base import Mixture
from subprofile.study.maps.map_files import Map
from subprofile.study.maps.summary import MapEntry
from subprofile.study.maps.voxels import Voxels
from subprofile.study.maps.weight_maps import CHANGES, MapRecipe

# Vectors x voxels, by the prefix of their kind.
Images = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class MapOrder:
    """The maps that are wanted of one result."""

    recipe: MapRecipe
    result: dict[str, str]  # its experiment, features and classifier
    classes: list[str]
    differences: bool  # whether to set each disease's prototype against each other's too

    @property
    def rule(self) -> Mixture:
        return {k: v for k, v in self.recipe.mixture.items() if not k.startswith(CHANGES)}

    @property
    def changes(self) -> Mixture:
        """Empty for a classifier without prototypes."""
        listed = self.recipe.mixture.items()
        return {k.removeprefix(CHANGES): v for k, v in listed if k.startswith(CHANGES)}


@dataclass(frozen=True, eq=False)
class Mapper:
    data: StudyData
    voxels: Voxels
    cubes: Cubes | None
    brain: np.ndarray  # (voxels,): within the brain's rim
    # Changes are differences of group means in disguise, so they are shared as means are.
    conceal: Callable[[np.ndarray], np.ndarray]

    def maps(self, orders: list[MapOrder]) -> Iterator[Map]:
        """The scans are read here, for all `orders` together. Cubes are painted when asked for."""
        ssm = [order for order in orders if order.rule.keys() <= self.voxels.masks.keys()]
        rules, changes = self._mixed_rules(ssm), self._mixed_changes([o for o in ssm if o.changes])

        def of_one(order: MapOrder) -> Iterator[Map]:
            if order in rules:
                moved = {"": changes.pop(order)} if order.changes else {}
                values = rules.pop(order)
                yield from self._named(order, {"": values[:-1]}, values[-1], moved)
            elif BILATERAL in order.rule:
                yield from self._named(order, *self._on_cubes(order))

        return chain.from_iterable(map(of_one, orders))

    def _named(
        self, order: MapOrder, weights: Images, relevance: np.ndarray, changes: Images
    ) -> Iterator[Map]:
        recipe, result, classes = order.recipe, order.result, order.classes
        named, differences = [result["experiment"], result["classifier"]], order.differences
        if BILATERAL in order.rule:
            named.insert(1, BILATERAL)
            differences = False
        slug = dict(zip(classes, slugs(classes), strict=True))

        def entry(kind: str, *labels: str, **more: object) -> MapEntry:
            name = "_".join([*named, kind, *(slug[label] for label in labels)])
            known = {"file": f"classifiers/{name}.nii.gz", "kind": kind}
            return MapEntry.model_validate(result | known | {"label": (*labels, None)[0]} | more)

        for prefix, images in weights.items():
            for label, offset, image in zip(classes[1:], recipe.offsets, images, strict=True):
                yield entry(f"{prefix}weights", label, against=classes[0], offset=offset), image
        if not changes:
            return
        yield entry("relevance"), relevance
        control = self.data.people.control
        baseline = control if ("prototype", 0) in recipe.maps else classes[0]
        for prefix, images in changes.items():
            *prototypes, direction = images * self.brain
            yield entry(f"{prefix}direction"), direction
            places = dict(zip(classes[-len(prototypes) :], prototypes, strict=True))
            for label, image in places.items():
                yield entry(f"{prefix}prototype", label, against=baseline), image
            diseases = [label for label in places if label != control and differences]
            for first, second in combinations(diseases, 2):
                difference = entry(f"{prefix}difference", second, first, against=first)
                yield difference, places[second] - places[first]

    def _mixed_rules(self, orders: list[MapOrder]) -> dict[MapOrder, np.ndarray]:
        """Of each, the weights and then the relevance."""
        if not orders:
            return {}
        joined, starts = _side_by_side([order.rule for order in orders])
        counts = [len(order.recipe.offsets) for order in orders]

        def summary(run: np.ndarray) -> np.ndarray:
            rows = []
            for part, count in zip(np.split(run, starts), counts, strict=True):
                rows += [part[:count], np.einsum("ij,ij->j", part[count:], part[count:])]
            return np.vstack(rows)

        parts = np.split(self.voxels.mix(joined, summary), np.cumsum(np.add(counts, 1))[:-1])
        return dict(zip(orders, parts, strict=True))

    def _mixed_changes(self, orders: list[MapOrder]) -> dict[MapOrder, np.ndarray]:
        if not orders:
            return {}
        joined, starts = _side_by_side([self._concealed(order) for order in orders])
        parts = np.split(self.voxels.mix(joined), starts)
        # Patterns side by side each describe the whole scan: changes average, where weights add.
        for order, part in zip(orders, parts, strict=True):
            masks = [self.voxels.masks[name] for name in order.changes]
            part /= np.sum(masks, axis=0, dtype=part.dtype).clip(1)
        return dict(zip(orders, parts, strict=True))

    def _concealed(self, order: MapOrder) -> Mixture:
        return {name: np.apply_along_axis(self.conceal, 0, w) for name, w in order.changes.items()}

    def _on_cubes(self, order: MapOrder) -> tuple[Images, np.ndarray, Images]:
        """The weights, the relevance and the changes of a classifier on bilateral features."""
        assert self.cubes is not None
        weights, factor = np.split(order.rule[BILATERAL], [len(order.recipe.offsets)], axis=1)
        relevance = self.cubes.paint((factor**2).sum(axis=1).reshape(2, -1).sum(axis=0))
        changes = {}
        if order.changes:
            on_scans = self._concealed(order)[BILATERAL].astype(np.float32)
            changes = self._painted(self.data.matrices[BILATERAL].T @ on_scans)
        return self._painted(weights), relevance, changes

    def _painted(self, vectors: np.ndarray) -> Images:
        """From bilateral features x vectors. Both cubes of a pair get its value."""
        assert self.cubes is not None
        means, asymmetries = np.split(vectors.T.astype(np.float32), 2, axis=1)
        return {"mean_": self.cubes.paint(means), "asymmetry_": self.cubes.paint(asymmetries)}


def _side_by_side(mixtures: list[Mixture]) -> tuple[Mixture, np.ndarray]:
    """One mixture with the vectors of all, and where each but the first starts among them."""
    blanks = [np.zeros_like(next(iter(mixture.values()))) for mixture in mixtures]
    joined = {
        name: np.hstack([m.get(name, blank) for m, blank in zip(mixtures, blanks, strict=True)])
        for name in dict.fromkeys(chain(*mixtures))
    }
    return joined, np.cumsum([blank.shape[1] for blank in blanks])[:-1]
