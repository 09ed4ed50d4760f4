"""Sums over a shared index for small matrices, accumulated in vector registers.

A GMLVQ step is a handful of products too small for BLAS, whose packing and dispatch cost as much
as the arithmetic, and LLVM does not keep a block of sums in registers by itself. So the innermost
block is spelled out here as vector instructions, at the width of the machine that compiles it.

Every array comes from `padded`: `right` and `out` are C-contiguous with a multiple of `LANES`
columns. `left` may have any strides. Nothing here checks bounds.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from subprofile.methods.compiling import compiled

LANES = 8 if binding.get_host_cpu_features().get("avx512f") else 4
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_Term = Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]


def _product(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.fmul(a, b, flags=["contract"])


def _squared_difference(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    difference = builder.fsub(a, b)
    return _product(builder, difference, difference)


def _tile(term: _Term, rows: int, vectors: int) -> Any:
    """Make `tile(left, right, out, i, j)`: out[i:, j:] = Σ over k of term(left[:, k], right[k])."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        kinds = signature.args
        arrays = [context.make_array(kinds[n])(context, builder, values[n]) for n in range(3)]
        i, j = values[3:]

        def at(array: int, row: ir.Value, column: ir.Value) -> ir.Value:
            return cgutils.get_item_pointer(
                context, builder, kinds[array], arrays[array], [row, column]
            )

        def vector_at(array: int, row: ir.Value, vector: int) -> ir.Value:
            pointer = at(array, row, builder.add(j, j.type(vector * LANES)))
            return builder.bitcast(pointer, _VECTOR.as_pointer())

        def splat(value: ir.Value) -> ir.Value:
            first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

        sums = {
            (row, vector): cgutils.alloca_once_value(builder, _VECTOR(None))
            for row in range(rows)
            for vector in range(vectors)
        }
        with cgutils.for_range(builder, builder.extract_value(arrays[1].shape, 0)) as loop:
            right = [builder.load(vector_at(1, loop.index, v), align=8) for v in range(vectors)]
            for row in range(rows):
                left = splat(builder.load(at(0, builder.add(i, i.type(row)), loop.index)))
                for vector in range(vectors):
                    total = sums[row, vector]
                    addend = term(builder, left, right[vector])
                    builder.store(
                        builder.fadd(builder.load(total), addend, flags=["contract"]), total
                    )
        for (row, vector), total in sums.items():
            builder.store(builder.load(total), vector_at(2, builder.add(i, i.type(row)), vector), 8)
        return context.get_dummy_value()

    @intrinsic
    def tile(_: Any, left: Any, right: Any, out: Any, i: Any, j: Any) -> Any:
        return types.void(left, right, out, types.intp, types.intp), generate

    return tile


# LANES x 3 sums and their operands just fill the register file, at either width.
_wide_product = _tile(_product, LANES, 3)
_double_product = _tile(_product, LANES, 2)
_narrow_product = _tile(_product, LANES, 1)
_wide_distance = _tile(_squared_difference, 2, 4)
_narrow_distance = _tile(_squared_difference, 2, 1)


@compiled
def pad(size: int) -> int:
    return -(-size // LANES) * LANES


@compiled
def padded(count: int, rows: int, columns: int) -> np.ndarray:
    """`count` matrices of zeros, padded both ways, whose rows start on a vector boundary."""
    rows, columns = pad(rows), pad(columns)
    memory = np.zeros(count * rows * columns + LANES)
    start = LANES - np.int64(memory.ctypes.data) // 8 % LANES
    return memory[start : start + count * rows * columns].reshape(count, rows, columns)


@compiled
def multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """out = left @ right."""
    height, width = out.shape
    # A narrow tile waits on its own sums, and takes as long as a double one. So 4 is 2 + 2.
    wide = width - width % (3 * LANES)
    if wide and width - wide == LANES:
        wide -= 3 * LANES
    for j in range(0, wide, 3 * LANES):
        for i in range(0, height, LANES):
            _wide_product(left, right, out, i, j)
    for j in range(wide, width - LANES, 2 * LANES):
        for i in range(0, height, LANES):
            _double_product(left, right, out, i, j)
    if width == LANES:
        for i in range(0, height, LANES):
            _narrow_product(left, right, out, i, 0)


@compiled
def squared_distances(left: np.ndarray, right: np.ndarray, out: np.ndarray, rows: int) -> None:
    """out[i, j] = |left[i] - right[:, j]|² for i below `rows`, rounded up to an even number."""
    wide = out.shape[1] - out.shape[1] % (4 * LANES)
    for j in range(0, wide, 4 * LANES):
        for i in range(0, rows, 2):
            _wide_distance(left, right, out, i, j)
    for j in range(wide, out.shape[1], LANES):
        for i in range(0, rows, 2):
            _narrow_distance(left, right, out, i, j)
