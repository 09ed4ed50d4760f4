"""Taking from a training set the hint that a sample's center gives about its class."""

import numpy as np


def even_case_mix(x: np.ndarray, codes: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """The samples as if each class had been spread evenly over the centers.

    A classifier would otherwise learn that a center without patients of some kind rules that
    disease out, which flatters it at home and misleads it elsewhere. Centers' shifts are estimated
    between people of one class. Where center and class cannot be told apart, nothing moves.
    """
    sites = np.unique(centers, return_inverse=True)[1]
    count = sites.max() + 1
    members = np.eye(codes.max() + 1)[codes]
    at = np.eye(count)[sites]
    at -= members @ (members.T @ at / members.sum(axis=0)[:, None])
    # The ridge of one person settles what the data leave open, and tempers tiny centers.
    shifts = np.linalg.solve(at.T @ at + np.eye(count), at.T @ x)
    targets = np.empty(len(x), dtype=np.int64)
    targets[np.lexsort([sites, codes])] = np.arange(len(x)) % count
    return x - shifts[sites] + shifts[targets]
