"""A value for kernels: 24 floats in vector registers, one for each of a column's 21 states and three spare.

Numba leaves loops this short as scalar code. The instructions here are LLVM's generic ones, so they suit any
processor. `+`, `-`, `*` and `/` work lane by lane, and a plain number stands for itself in every lane.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

LANES = 24
Lanes = Any  # in a routine's signature

_WIDTH = 8
_VECTOR = ir.VectorType(ir.FloatType(), _WIDTH)
_VECTORS = ir.ArrayType(_VECTOR, LANES // _WIDTH)
_INDICES = ir.VectorType(ir.IntType(32), _WIDTH)
_FAST = ("contract", "nsz")


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTORS)


def _vectors(context: Any, builder: Any, value: Any, kind: Any) -> list[Any]:
    if kind == _LANES:
        return [builder.extract_value(value, part) for part in range(_VECTORS.count)]
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return [builder.shuffle_vector(first, first, _INDICES(None))] * _VECTORS.count


def _row(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """Pointers to the vectors of a row, given a contiguous (rows, LANES) float32 table and an index."""
    table = context.make_array(signature.args[0])(context, builder, values[0])
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    row = builder.gep(builder.bitcast(table.data, _VECTORS.as_pointer()), [index])
    return [cgutils.gep_inbounds(builder, row, 0, part) for part in range(_VECTORS.count)]


def _load(_: Any, table: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = _row(context, builder, signature, values)
        return cgutils.pack_array(builder, [builder.load(place, align=4) for place in places])

    return _LANES(table, index), generate


def _store(_: Any, table: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = _vectors(context, builder, values[2], value)
        for vector, place in zip(vectors, _row(context, builder, signature, values), strict=True):
            builder.store(vector, place, align=4)
        return context.get_dummy_value()

    return types.void(table, index, value), generate


def _lane_by_lane(emit: Callable[[Any, Any, Any], Any]) -> Any:
    def apply(_: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            a, b = (_vectors(context, builder, *each) for each in zip(values, signature.args, strict=True))
            return cgutils.pack_array(builder, [emit(builder, *pair) for pair in zip(a, b, strict=True)])

        return _LANES(first, second), generate

    return intrinsic(apply)


def _over_lanes(emit: Callable[[Any, Any, Any], Any]) -> Any:
    def reduce(_: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            result, *others = _vectors(context, builder, values[0], value)
            for other in others:
                result = emit(builder, result, other)
            for distance in (4, 2, 1):
                partners = _INDICES([lane ^ distance for lane in range(_WIDTH)])
                result = emit(builder, result, builder.shuffle_vector(result, result, partners))
            return builder.extract_element(result, ir.IntType(32)(0))

        return types.float32(value), generate

    return intrinsic(reduce)


def _arithmetic(instruction: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FAST)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _define(symbol: Any, instruction: str) -> None:
    apply = _lane_by_lane(_arithmetic(instruction))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if _LANES in (a, b) else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")

load_row: Any = intrinsic(_load)  # (table, index)
store_row: Any = intrinsic(_store)  # (table, index, lanes)
maximum = _lane_by_lane(_larger)
total = _over_lanes(_arithmetic("fadd"))
largest = _over_lanes(_larger)
