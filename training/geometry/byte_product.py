"""Matrix products in 8-bit integers, for x86 processors with AVX2.

Library kernels widen every pair of products to 32 bits, which leaves them at twice the speed of floats.
Here both factors are first made nearly Gaussian (each channel is centred and scaled, then all are mixed by a
Hadamard transform, as in Xiao et al. 2023 and Ashkboos et al. 2024). The size of a sum is then known well
enough to keep 64 products in 16 bits, which takes half the multiplications.
"""

from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from torch import Tensor

from funnelfold.kernels import kernel

ROWS, COLUMNS = 6, 16  # of a tile: twelve of the sixteen vector registers hold its sums
STEP = 4  # channels that one instruction multiplies
STEPS = 32  # before the sums are widened
RUN = 40  # adjacent channels; the transform mixes the runs, whose number is a power of two
SPREAD = 22.0  # of both factors in integer units: a 16-bit sum has room for 8 standard deviations
WITHIN_RUNS = np.linalg.qr(np.random.default_rng(0).normal(size=(RUN, RUN)))[0].astype(np.float32)
OFFSET = 128  # the instruction wants one factor unsigned


def _call(builder: Any, name: str, result: ir.Type, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


@intrinsic
def _add_tile(_, inputs, weights, starts, sums):
    """Add STEPS steps to a tile's 32-bit sums. All four arguments are addresses."""

    def generate(context, builder, signature, addresses):
        word = ir.IntType(32)
        bytes_, shorts, words = (ir.VectorType(ir.IntType(bits), 256 // bits) for bits in (8, 16, 32))

        def pointer(which, kind, *offsets):
            result = builder.inttoptr(addresses[which], kind.as_pointer())
            for offset in offsets:
                result = builder.gep(result, [word(offset) if isinstance(offset, int) else offset])
            return result

        first = [builder.load(pointer(2, shorts, half), align=1) for half in range(2)]
        partial = [cgutils.alloca_once_value(builder, first[half]) for _ in range(ROWS) for half in range(2)]
        with cgutils.for_range(builder, word(STEPS)) as loop:
            at_inputs, at_weights = (builder.mul(loop.index, word(stride)) for stride in (ROWS, 2))
            halves = [builder.load(pointer(1, bytes_, at_weights, half), align=1) for half in range(2)]
            for row in range(ROWS):
                four = builder.load(pointer(0, word, at_inputs, row))
                single = builder.insert_element(words(None), four, word(0))
                spread = builder.bitcast(builder.shuffle_vector(single, single, words(None)), bytes_)
                for half, total in zip(halves, partial[2 * row :], strict=False):
                    products = _call(builder, "llvm.x86.avx2.pmadd.ub.sw", shorts, spread, half)
                    builder.store(builder.add(builder.load(total), products), total)
        for number, total in enumerate(partial):
            wide = _call(builder, "llvm.x86.avx2.pmadd.wd", words, builder.load(total), shorts([1] * 16))
            place = pointer(3, words, number)
            builder.store(builder.add(builder.load(place, align=1), wide), place, align=1)
        return context.get_dummy_value()

    return types.void(inputs, weights, starts, sums), generate


@kernel
def _quantise(x: np.ndarray, centre: np.ndarray, factor: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Centre, scale and mix each row, and round it into `out`. Returns the unit of each row."""
    units = np.empty(len(x), np.float32)
    width = x.shape[1]
    scaled = np.empty(width, np.float32)
    sparse = width > 32 * RUN  # few feed-forward units fire at once, so they need a thorough mixing
    for row in range(len(x)):
        for k in range(width):
            scaled[k] = (x[row, k] - centre[k]) * factor[k]
        mixed = (scaled.reshape(-1, RUN) @ WITHIN_RUNS).ravel() if sparse else scaled
        span = RUN
        while span < width:
            for start in range(0, width, 2 * span):
                low, high = mixed[start : start + span], mixed[start + span : start + 2 * span]
                for k in range(span):
                    low[k], high[k] = low[k] + high[k], low[k] - high[k]
            span *= 2
        squares = np.float32(1e-20)
        for k in range(width):
            squares += mixed[k] * mixed[k]
        units[row] = np.sqrt(squares / width) / SPREAD
        inverse = np.float32(1) / units[row]
        for k in range(width):
            out[row, k] = np.int32(min(max(np.rint(mixed[k] * inverse), np.float32(-127)), np.float32(127)))
    return units


@kernel
def _multiply(
    inputs: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    row_units: np.ndarray,
    column_units: np.ndarray,
    shift: np.ndarray,
) -> np.ndarray:
    out = np.empty((len(row_units), len(column_units)), np.float32)
    sums = np.empty((ROWS, COLUMNS), np.int32)
    for panel in range(len(weights)):
        left = np.uint64(panel * COLUMNS)
        for tile in range(len(inputs)):
            sums[:] = 0
            for part in range(weights.shape[1]):
                number = panel * weights.shape[1] + part
                _add_tile(
                    inputs.ctypes.data + np.uint64(tile * inputs.strides[0] + part * STEPS * STEP * ROWS),
                    weights.ctypes.data + np.uint64(number * weights.strides[1]),
                    starts.ctypes.data + np.uint64(number * starts.strides[1]),
                    sums.ctypes.data,
                )
            for row in range(min(ROWS, len(out) - tile * ROWS)):
                at = np.uint64(tile * ROWS + row)
                unit = row_units[at]
                for k in range(COLUMNS):
                    column = left + np.uint64(k)
                    out[at, column] = np.float32(sums[row, k]) * unit * column_units[column] + shift[column]
    return out


class ByteMatrix:
    """Stands for an (outputs, inputs) matrix, on inputs that resemble the rows of `sample`."""

    def __init__(self, matrix: Tensor, sample: Tensor) -> None:
        outputs, width = matrix.shape
        self.centre = sample.mean(0).numpy()
        self.shift = (matrix @ sample.mean(0)).numpy()
        spread = sample.std(0)
        balance = ((spread + 0.3 * spread.median()) / matrix.norm(dim=0)).sqrt().numpy()
        balance *= np.random.default_rng(0).choice([-1, 1], width)  # or a constant row would not spread
        self.factor = 1 / balance
        rounded = np.empty((outputs, width), np.int8)
        self.units = _quantise(matrix.numpy(), np.zeros_like(balance), balance, rounded) * (RUN / width)
        # torch aligns its memory with the cache lines.
        tiled = torch.from_numpy(rounded).view(-1, COLUMNS, width // (STEPS * STEP), STEPS, STEP)
        self.weights = tiled.permute(0, 2, 3, 1, 4).contiguous().numpy()
        # Each sum starts at minus what the offset will add to it; overflow on the way cancels.
        columns = self.weights.sum(2, dtype=np.int16)
        self.starts = np.int16(-OFFSET) * (columns[..., ::2] + columns[..., 1::2])

    def __call__(self, x: Tensor) -> Tensor:
        tiles = -(-len(x) // ROWS)
        rounded = np.zeros((tiles * ROWS, x.shape[1]), np.int8)
        units = _quantise(x.contiguous().numpy(), self.centre, self.factor, rounded)
        unsigned = (rounded.view(np.uint8) ^ OFFSET).view(np.uint32)
        inputs = np.ascontiguousarray(unsigned.reshape(tiles, ROWS, -1).transpose(0, 2, 1))
        return torch.from_numpy(_multiply(inputs, self.weights, self.starts, units, self.units, self.shift))
