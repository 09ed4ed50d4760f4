"""Taking from a training set the hint that a sample's center gives about its class."""

import numpy as np


def even_case_mix(x: np.ndarray, codes: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """The samples as if each class had been spread evenly over the centers.

    A classifier would otherwise learn that a center without patients of some kind rules that
    disease out, which flatters it at home and misleads it elsewhere. Centers' shifts are estimated
    between people of one class. Where center and class cannot be told apart, nothing moves.
    """
    moves, estimator = case_mix_moves(codes, centers)
    return x + moves @ (estimator @ x)


def case_mix_moves(codes: np.ndarray, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which centers' shifts each sample gains and loses, and the weights that give those shifts."""
    sites = np.unique(centers, return_inverse=True)[1]
    count = sites.max() + 1
    members = np.eye(codes.max() + 1)[codes]
    at = np.eye(count)[sites]
    at -= members @ (members.T @ at / members.sum(axis=0)[:, None])
    # A small ridge keeps the shifts defined where center and class coincide, and shrinks those of
    # tiny centers.
    estimator = np.linalg.solve(at.T @ at + np.eye(count), at.T)
    targets = np.empty(len(codes), dtype=np.int64)
    targets[np.lexsort([sites, codes])] = np.arange(len(codes)) % count
    return np.eye(count)[targets] - np.eye(count)[sites], estimator
