"""The largest eigenvalues of a symmetric matrix, by the quickest method for its size.

SciPy is imported only when it is needed, since prediction does without it.
"""

import numpy as np

_LANCZOS_SIZE = 360


def leading_eigenpairs(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` values, largest first, and their vectors as columns."""
    size = len(matrix)
    if size <= 2 * count:
        values, vectors = np.linalg.eigh(matrix)
    elif size > max(_LANCZOS_SIZE, 5 * count):
        values, vectors = _by_lanczos(matrix, count)
    else:
        values, vectors = _by_inverse_iteration(matrix, count)
    order = np.argsort(-values)[:count]
    return values[order], vectors[:, order]


def _by_inverse_iteration(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The steps of `eigh` for a subset, but for its bisection, which takes half of its time."""
    from scipy.linalg import lapack

    size = len(matrix)
    reflectors, diagonal, beside, scales, _ = lapack.dsytrd(matrix.T, lower=1, lwork=32 * size)
    values, unfinished = lapack.dsterf(diagonal, beside)
    values = values[-count:]
    one_block = np.ones(size, np.int32), np.full(size, size, np.int32)
    vectors, failed = lapack.dstein(diagonal, beside, values, *one_block)
    if unfinished or failed:
        return np.linalg.eigh(matrix)
    vectors[1:] = lapack.dormqr("L", "N", reflectors[1:, :-1], scales, vectors[1:], 64 * count)[0]
    return values, vectors


def _by_lanczos(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    from scipy.linalg.blas import dsymv
    from scipy.sparse.linalg import LinearOperator, eigsh

    # Memory is the limit, and a symmetric product reads only half of the matrix.
    product = LinearOperator(matrix.shape, lambda vector: dsymv(1.0, matrix.T, vector), dtype=float)
    return eigsh(product, k=count, which="LA", tol=1e-10, rng=0)
