"""Four doubles that kernels add, subtract and multiply as one value, in one instruction.

The compiler vectorises a sum only if it may reorder it, and then the last digits depend on the
CPU and on how the code was linked. Explicit lanes are faster and give the same bits everywhere.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 4
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class LanesType(types.Type):
    pass


_LANES = LanesType("Lanes")
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


@intrinsic
def lanes(_: Any, first: Any, second: Any, third: Any, fourth: Any) -> Any:
    """Lanes from four numbers."""
    return _LANES(*[types.float64] * WIDTH), lambda _, builder, __, values: _pack(builder, values)


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`matrix[row, column : column + WIDTH]`, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8, typ=_VECTOR)

    return _LANES(matrix, types.intp, types.intp), generate


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    """`matrix[row, column : column + WIDTH] = value`, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[-1], _address(context, builder, signature, values), align=8)

    return types.void(matrix, types.intp, types.intp, _LANES), generate


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, (matrix, row, column, *_) = signature.args[0], values
    array = context.make_array(kind)(context, builder, matrix)
    first = cgutils.get_item_pointer(context, builder, kind, array, [row, column])
    return builder.bitcast(first, _VECTOR.as_pointer())


def _pack(builder: Any, numbers: Any) -> Any:
    vector = _VECTOR(ir.Undefined)
    for position, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, ir.IntType(32)(position))
    return vector


def _define(operation: Callable[..., Any], instruction: str, left: Any) -> None:
    """Teach numba `left <operation> lanes`. A number on the left stands for itself in each lane."""

    @type_callable(operation)
    def result_type(_: Any) -> Any:
        return lambda first, second: _LANES if (first, second) == (left, _LANES) else None

    @lower_builtin(operation, left, _LANES)
    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        first, second = values
        first = first if left == _LANES else _pack(builder, [first] * WIDTH)
        return getattr(builder, instruction)(first, second)


_define(operator.add, "fadd", _LANES)
_define(operator.sub, "fsub", _LANES)
_define(operator.mul, "fmul", types.float64)
