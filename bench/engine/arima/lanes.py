"""Four floats that kernels treat as one number, so that one pass evaluates four models.

`Lanes` take + - * / with each other and with scalars, and `lanes[i]` reads one of them. Each
operation is one vector instruction. The compiler's own vectoriser cannot do this for us: the
ARIMA recursions are short, and each step depends on the last.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 4
"""What one AVX register holds. Narrower processors use two instructions for the same answer."""

Lanes = Any
Row = Any
"""Lanes laid end to end. Indices are not checked, and negative ones do not count from the end."""

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_Typed = tuple[Any, Callable[..., Any]]


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    scalar = context.cast(builder, value, kind, types.float64)
    vector = _VECTOR(ir.Undefined)
    for lane in range(WIDTH):
        vector = builder.insert_element(vector, scalar, cgutils.int32_t(lane))
    return vector


@intrinsic
def spread(typing: Any, value: Any) -> _Typed:
    """A scalar in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _widen(context, builder, arguments[0], value)

    return _LANES(value), build


@intrinsic
def with_lane(typing: Any, lanes: Any, lane: Any, value: Any) -> _Typed:
    """`lanes`, with one of them replaced."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.insert_element(arguments[0], arguments[2], arguments[1])

    return _LANES(_LANES, types.intp, types.float64), build


@intrinsic
def root(typing: Any, lanes: Any) -> _Typed:
    """The square root of each lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        sqrt = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{WIDTH}f64")
        return builder.call(sqrt, arguments)

    return _LANES(_LANES), build


@intrinsic
def row_of(typing: Any, matrix: Any, index: Any) -> _Typed:
    """One row of a matrix, as lanes.

    The matrix must come from a kernel, which aligns it, and be a multiple of WIDTH wide. The row
    does not keep it alive: use rows only in kernels whose caller holds the matrix.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(matrix)(context, builder, arguments[0])
        offset = builder.mul(arguments[1], builder.extract_value(array.shape, 1))
        return builder.bitcast(builder.gep(array.data, [offset]), _VECTOR.as_pointer())

    return types.CPointer(_LANES)(matrix, types.intp), build


def _define(instruction: str, *operations: Callable[..., Any]) -> None:
    """Make Python's `operations` on lanes one LLVM instruction, in line."""

    def typer(left: Any, right: Any) -> Any:
        return _LANES if _LANES in (left, right) else None

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return getattr(builder, instruction)(*(_widen(context, builder, *pair) for pair in pairs))

    for operation in operations:
        type_callable(operation)(lambda context: typer)
        for pair in ((_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES)):
            lower_builtin(operation, *pair)(build)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)


@type_callable(operator.getitem)
def _type_lane(context: Any) -> Callable[..., Any]:
    return lambda lanes, lane: types.float64 if lanes == _LANES else None


@lower_builtin(operator.getitem, _LANES, types.Integer)
def _read_lane(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_element(*arguments)
