"""The GMLVQ kernel: batch gradient descent with waypoint averaging (Papari, Bunte, Biehl 2011).

The projected data ΩXᵀ is linear in Ω, so the projection for an averaged Ω is the average of stored
projections, and a step needs only two large products. Samples run along rows of memory, so every
per-sample loop is a vector loop. Arrays are padded with zeros, which carry no weight.

Local matrices are stacked into one tall Ω, of which each prototype reads its own rows. Numba drops
the branches for `blocks` and `mu` when they are None, so plain GMLVQ does not wait for them to
compile.
"""

import numpy as np

from subprofile.methods.compiling import compiled
from subprofile.methods.gmlvq.tiles import multiply, pad, padded, squared_distances

FULL, NULL_SPACE, DIAGONAL, EUCLIDEAN = range(4)
WAYPOINTS = 5
GROWTH, SHRINKAGE = 1.1, 1.5

# Rows of the per-sample scratch array.
OWN, OTHER, OWN_INDEX, OTHER_INDEX, WEIGHT = range(5)


@compiled
def _norm(values: np.ndarray) -> float:
    total, flat = 0.0, values.ravel()
    for i in range(flat.size):
        total += flat[i] * flat[i]
    return np.sqrt(total)


@compiled
def _combine(a: float, first: np.ndarray, b: float, second: np.ndarray, out: np.ndarray) -> None:
    x, y, z = first.ravel(), second.ravel(), out.ravel()
    for i in range(z.size):
        z[i] = a * x[i] + b * y[i]


@compiled
def _scale(values: np.ndarray, factor: float) -> None:
    flat = values.ravel()
    for i in range(flat.size):
        flat[i] *= factor


@compiled
def _sum_waypoints(
    stack: np.ndarray, slots: np.ndarray, factor: float, out: np.ndarray, top: int, stop: int
) -> None:
    """The same rows of five results, added up."""
    a, b = stack[slots[0], top:stop].ravel(), stack[slots[1], top:stop].ravel()
    c, d = stack[slots[2], top:stop].ravel(), stack[slots[3], top:stop].ravel()
    e, total = stack[slots[4], top:stop].ravel(), out[top:stop].ravel()
    for i in range(total.size):
        total[i] = factor * (a[i] + b[i] + c[i] + d[i] + e[i])


@compiled
def _local_distances(
    data: np.ndarray, prototypes: np.ndarray, blocks: np.ndarray, distances: np.ndarray
) -> None:
    for m in range(len(blocks)):
        distance = distances[m]
        for p in range(len(distance)):
            distance[p] = 0.0
        for n in range(blocks[m, 0], blocks[m, 1]):
            row, place = data[n], prototypes[m, n]
            for p in range(len(distance)):
                distance[p] += (row[p] - place) ** 2


@compiled
def _cost(
    data: np.ndarray,
    prototypes: np.ndarray,
    blocks: np.ndarray | None,
    own: np.ndarray,
    distances: np.ndarray,
    nearest: np.ndarray,
) -> float:
    """Mean of (dJ - dK) / (dJ + dK) for projected data and prototypes. Fills `nearest`."""
    count, samples = own.shape
    if blocks is None:
        squared_distances(prototypes, data, distances, count)
    else:
        _local_distances(data, prototypes, blocks, distances)
    d_own, d_other = nearest[OWN], nearest[OTHER]
    i_own, i_other = nearest[OWN_INDEX], nearest[OTHER_INDEX]
    for p in range(samples):
        d_own[p] = d_other[p] = np.inf
    for m in range(count):
        distance, is_own = distances[m], own[m]
        for p in range(samples):
            closer = (is_own[p] != 0) & (distance[p] < d_own[p])
            i_own[p] = m if closer else i_own[p]
            d_own[p] = distance[p] if closer else d_own[p]
        for p in range(samples):
            closer = (is_own[p] == 0) & (distance[p] < d_other[p])
            i_other[p] = m if closer else i_other[p]
            d_other[p] = distance[p] if closer else d_other[p]
    total, weight = 0.0, nearest[WEIGHT]
    for p in range(samples):
        both = d_own[p] + d_other[p]
        difference = weight[p] * (d_own[p] - d_other[p])
        total += difference / both if both > 0 else 0.0
    return total / samples


@compiled
def _forces(
    data: np.ndarray,
    prototypes: np.ndarray,
    blocks: np.ndarray | None,
    own: np.ndarray,
    nearest: np.ndarray,
    weights: np.ndarray,
    forces: np.ndarray,
) -> None:
    """Fill `forces` with aΩu - bΩv for each sample, then minus its sum for each prototype."""
    count, samples = own.shape
    width = data.shape[1]
    for m in range(count):
        for p in range(samples):
            both = (nearest[OWN, p] + nearest[OTHER, p]) ** 2
            pull = nearest[OTHER, p] if nearest[OWN_INDEX, p] == m else 0.0
            push = nearest[OWN, p] if nearest[OTHER_INDEX, p] == m else 0.0
            net = nearest[WEIGHT, p] * (pull - push)
            weights[m, p] = net / both if both > 0 else 0.0
    if blocks is not None:
        _local_forces(data, prototypes, blocks, weights, forces)
        return
    for n in range(data.shape[0]):
        # Two prototypes at a time halve the memory traffic. An odd one's partner has no weight.
        for m in range(0, count, 2):
            first, second, kept = prototypes[m, n], prototypes[m + 1, n], min(m, 1)
            on_first = on_second = 0.0
            for p in range(width):
                a = weights[m, p] * (data[n, p] - first)
                b = weights[m + 1, p] * (data[n, p] - second)
                forces[n, p] = a + b + (forces[n, p] if kept else 0.0)
                on_first += a
                on_second += b
            forces[n, width + m] = -on_first
            forces[n, width + m + 1] = -on_second


@compiled
def _local_forces(
    data: np.ndarray,
    prototypes: np.ndarray,
    blocks: np.ndarray,
    weights: np.ndarray,
    forces: np.ndarray,
) -> None:
    width = data.shape[1]
    for m in range(len(blocks)):
        # Prototypes that share a matrix are neighbors.
        shared = m > 0 and blocks[m, 0] == blocks[m - 1, 0]
        weight = weights[m]
        for n in range(blocks[m, 0], blocks[m, 1]):
            row, force, place, total = data[n], forces[n], prototypes[m, n], 0.0
            for p in range(width):
                a = weight[p] * (row[p] - place)
                force[p] = a + (force[p] if shared else 0.0)
                total += a
            force[width + m] = -total


@compiled
def _penalty(omega: np.ndarray, size: int, mu: float | None, samples: int) -> float:
    if mu is None:
        return 0.0
    return -mu / samples * np.linalg.slogdet(omega[:size, :size])[1]


@compiled
def _place(source: np.ndarray, target: np.ndarray, row: int) -> None:
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            target[row + i, j] = source[i, j]


@compiled
def descend(
    x: np.ndarray,
    own: np.ndarray,
    start: np.ndarray,
    start_omega: np.ndarray,
    blocks: np.ndarray | None,
    sample_weights: np.ndarray,
    steps: int,
    mode: int,
    mu: float | None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Train from prototypes `start` (M x N) and `start_omega` (R x N) on samples `x` (P x N).

    `own` (M x P) is 1 where a prototype has a sample's class. With local matrices, `blocks` (M x 2)
    says where each prototype's rows of Ω start and stop. `sample_weights` have mean 1. `mu` and the
    diagonal mode need a square Ω.

    Returns, for the start and after each step, the prototypes W, their images WΛ (unless the
    matrices are local) and the cost. Then the last Ω, and the gradients for W and Ω that the last
    step went down. Those are padded, and are a quarter of the summed cost's.
    """
    (samples, size), count, height = x.shape, len(start), len(start_omega)
    # Each matrix is scaled by itself. A single one takes its padding along.
    rank = pad(height) if blocks is None else blocks[0, 1]
    block = count + count % 2
    slots = WAYPOINTS + 2
    columns = padded(1, size, samples)[0][:size]
    _place(x.T, columns, 0)
    rows = padded(1, pad(samples) + block, size)[0][: pad(samples) + block]
    _place(x, rows, 0)

    ws, omegas, projected = (
        padded(slots, count, size),
        padded(slots, height, size),
        padded(slots, height, samples),
    )
    # The current, stepped and averaged prototypes side by side, and their images under three Ωs.
    trio, images = padded(1, size, 3 * block)[0][:size], padded(3, height, 3 * block)
    forces = padded(1, height, pad(samples) + block)[0]
    distances, weights = padded(1, count, samples)[0], padded(1, count, samples)[0]
    nearest = padded(1, 5, samples)[0]
    for p in range(samples):
        nearest[WEIGHT, p] = sample_weights[p]
    gradient = padded(1, height, size)[0]
    # Rows of Ωᵀ(force) for the prototypes' gradient, then rows of ΩᵀΩw for the decision rule.
    thin, thin_image = padded(1, 2 * count, height)[0], padded(1, 2 * count, size)[0]
    pulls = padded(1, count, size)[0]

    path, rule = np.empty((steps + 1, count, size)), np.empty((steps + 1, count, size))
    costs = np.empty(steps + 1)
    rate_w, rate_omega = (0.1, 0.2) if mode == DIAGONAL else (1.0, 2.0)

    # Slots hold the last five results, oldest first, then the stepped and the averaged state.
    w_slots, o_slots = np.arange(slots), np.arange(slots)
    now, new, mean = WAYPOINTS - 1, WAYPOINTS, WAYPOINTS + 1
    _place(start, ws[now], 0)
    _place(start_omega, omegas[now], 0)
    multiply(omegas[now], columns, projected[now])
    _place(start, trio.T, 0)
    multiply(omegas[now], trio, images[0])
    image = images[0].T[0:]

    for step in range(steps + 1):
        w, omega, data = ws[w_slots[now]], omegas[o_slots[now]], projected[o_slots[now]][:height]
        costs[step] = _cost(data, image, blocks, own, distances, nearest)
        if step <= WAYPOINTS:  # the toolbox's curve holds the penalty only this far
            costs[step] += _penalty(omega, size, mu, samples)
        _forces(data, image, blocks, own, nearest, weights, forces)
        _place(forces.T[pad(samples) : pad(samples) + count], thin, 0)
        _place(image[:count], thin, count)
        multiply(thin, omega[:height], thin_image)
        _place(w[:count, :size], path[step], 0)
        _place(thin_image[count : 2 * count, :size], rule[step], 0)
        if step == steps:
            break

        w_new, omega_new = ws[w_slots[new]], omegas[o_slots[new]]
        _place(thin_image[:count], pulls, 0)
        length = _norm(pulls)
        _combine(1.0, w, -rate_w / length if length > 0 else 0.0, pulls, w_new)

        length = 0.0
        if mode != EUCLIDEAN:
            _place(w[:count], rows, pad(samples))
            multiply(forces, rows, gradient)
            if mu is not None:
                inverse = np.linalg.inv(omega[:size, :size])
                for i in range(size):
                    for j in range(size):
                        gradient[i, j] -= mu * inverse[j, i]
            if mode == DIAGONAL:
                for i in range(size):
                    for j in range(size):
                        gradient[i, j] = gradient[i, j] if i == j else 0.0
            length = _norm(gradient)
        _combine(1.0, omega, -rate_omega / length if length > 0 else 0.0, gradient, omega_new)
        for top in range(0, height, rank):
            length = _norm(omega_new[top : top + rank])
            if length > 0:
                _scale(omega_new[top : top + rank], 1 / length)
            else:  # a step can cancel Ω exactly when there is one feature
                _place(omega[top : top + rank], omega_new, top)
        data_new = projected[o_slots[new]]
        multiply(omega_new, columns, data_new)

        w_choice = o_choice = new
        _place(w[:count], trio.T, 0)
        _place(w_new[:count], trio.T, block)
        if step < WAYPOINTS:
            multiply(omega_new, trio, images[1])
        else:
            w_mean, omega_mean = ws[w_slots[mean]], omegas[o_slots[mean]]
            data_mean = projected[o_slots[mean]]
            _sum_waypoints(ws, w_slots, 1 / WAYPOINTS, w_mean, 0, len(w_mean))
            _sum_waypoints(omegas, o_slots, 1.0, omega_mean, 0, len(omega_mean))
            for top in range(0, height, rank):
                length = _norm(omega_mean[top : top + rank])
                _scale(omega_mean[top : top + rank], 1 / length)
                _sum_waypoints(projected, o_slots, 1 / length, data_mean, top, top + rank)
            _place(w_mean[:count], trio.T, 2 * block)
            multiply(omega, trio, images[0])
            multiply(omega_new, trio, images[1])
            multiply(omega_mean, trio, images[2])
            rate_w *= GROWTH
            rate_omega *= GROWTH
            averaged = _cost(data, images[0].T[2 * block :], blocks, own, distances, nearest)
            if averaged <= _cost(data, images[0].T[block:], blocks, own, distances, nearest):
                w_choice = mean
                rate_w /= SHRINKAGE
            averaged = _cost(data_mean, images[2].T[0:], blocks, own, distances, nearest)
            stepped = _cost(data_new, images[1].T[0:], blocks, own, distances, nearest)
            averaged += _penalty(omega_mean, size, mu, samples)
            if averaged <= stepped + _penalty(omega_new, size, mu, samples):
                o_choice = mean
                rate_omega /= SHRINKAGE
        image = images[o_choice - now].T[(w_choice - now) * block :]
        _accept(w_slots, w_choice)
        _accept(o_slots, o_choice)

    return path, rule, costs, omegas[o_slots[now]][:height, :size].copy(), pulls, gradient


@compiled
def _accept(slots: np.ndarray, choice: int) -> None:
    """Make the chosen slot the newest result, and free the oldest in its place."""
    oldest = slots[0]
    for i in range(WAYPOINTS - 1):
        slots[i] = slots[i + 1]
    slots[WAYPOINTS - 1] = slots[choice]
    slots[choice] = oldest
