"""Four floats that kernels treat as one number: each operation is one vector instruction.

`Lanes` take + - * / with each other and with scalars, and `lanes[i]` reads one of them. The
compiler's own vectoriser will not do: the recursions are short, and it vectorises a sum only if it
may reorder it, after which the last digits depend on the processor and on how the code was linked.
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


def _pack(builder: Any, scalars: Any) -> Any:
    vector = _VECTOR(ir.Undefined)
    for lane, scalar in enumerate(scalars):
        vector = builder.insert_element(vector, scalar, cgutils.int32_t(lane))
    return vector


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    return _pack(builder, [context.cast(builder, value, kind, types.float64)] * WIDTH)


@intrinsic
def lanes(typing: Any, first: Any, second: Any, third: Any, fourth: Any) -> _Typed:
    """Lanes from four scalars."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _pack(builder, arguments)

    return _LANES(*[types.float64] * WIDTH), build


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
        return _address(context, builder, matrix, arguments[0], arguments[1], cgutils.intp_t(0))

    return types.CPointer(_LANES)(matrix, types.intp), build


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> _Typed:
    """`matrix[row, column : column + WIDTH]`, unchecked, from a matrix of any alignment."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, matrix, *arguments), align=8, typ=_VECTOR)

    return _LANES(matrix, types.intp, types.intp), build


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, value: Any) -> _Typed:
    """`matrix[row, column : column + WIDTH] = value`, unchecked."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _address(context, builder, matrix, *arguments[:3]), align=8)

    return types.void(matrix, types.intp, types.intp, _LANES), build


def _address(context: Any, builder: Any, kind: Any, matrix: Any, row: Any, column: Any) -> Any:
    array = context.make_array(kind)(context, builder, matrix)
    first = cgutils.get_item_pointer(context, builder, kind, array, [row, column])
    return builder.bitcast(first, _VECTOR.as_pointer())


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
