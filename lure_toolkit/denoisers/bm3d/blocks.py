"""An 8×8 block of float32 as a value in kernels, held in vector registers.

Numba leaves loops as short as a block's row scalar, so this module gives it a block type. Blocks
support ``+ - * /`` and ``>`` (which gives 0 or 1) elementwise, with each other and with numbers.
The code is portable LLVM, not tied to an instruction set.

A block in memory is addressed as ``array, start, stride``: a C-contiguous float32 array, the flat
index of the block's first element, and the distance between its rows. Nothing is bounds-checked.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

SIDE = 8
AREA = SIDE * SIDE

_ROW = ir.VectorType(ir.FloatType(), SIDE)
_LANES = ir.VectorType(ir.IntType(32), SIDE)
_FUSE = ("contract",)
Rows = list[ir.Value]

# Kernels call an intrinsic with values, and without its first argument.
_intrinsic: Any = extending.intrinsic


class _BlockType(types.Type):
    """Numba's type for a block."""


_BLOCK = _BlockType("Block")


@extending.register_model(_BlockType)
class _BlockModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, block_type: _BlockType) -> None:
        super().__init__(manager, block_type, ir.ArrayType(_ROW, SIDE))


def _operation(result: Any, kinds: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """Type an intrinsic whose ``emit`` sees blocks as lists of rows and arrays as pointers."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> ir.Value:
        def unpack(kind: Any, value: ir.Value) -> Any:
            if kind == _BLOCK:
                return cgutils.unpack_tuple(builder, value, SIDE)
            if isinstance(kind, types.Array):
                assert (kind.dtype, kind.layout) == (types.float32, "C")
                return context.make_array(kind)(context, builder, value).data
            return value

        value = emit(builder, *map(unpack, kinds, arguments, strict=True))
        if result == types.void:
            return context.get_dummy_value()
        return cgutils.pack_array(builder, value) if result == _BLOCK else value

    return result(*kinds), generate


def _row_starts(builder: Any, data: ir.Value, start: ir.Value, stride: ir.Value) -> Rows:
    first = builder.gep(data, [start])
    return [builder.gep(first, [builder.mul(stride, stride.type(row))]) for row in range(SIDE)]


def _repeat(builder: Any, number: ir.Value) -> ir.Value:
    row = builder.insert_element(_ROW(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(row, row, _LANES(None))


def _fold(builder: Any, rows: Rows, combine: Callable[..., ir.Value]) -> ir.Value:
    """Combine all elements pairwise, down to one number."""
    while len(rows) > 1:
        rows = list(map(combine, rows[::2], rows[1::2], strict=True))
    row = rows[0]
    for span in (4, 2, 1):
        partners = _LANES([lane ^ span for lane in range(SIDE)])
        row = combine(row, builder.shuffle_vector(row, row, partners))
    return builder.extract_element(row, ir.IntType(32)(0))


@_intrinsic
def load(_: Any, array: Any, start: Any, stride: Any) -> Any:
    """Read a block."""

    def emit(builder: Any, *address: ir.Value) -> Rows:
        rows = [builder.bitcast(row, _ROW.as_pointer()) for row in _row_starts(builder, *address)]
        return [builder.load(row, align=4) for row in rows]

    return _operation(_BLOCK, (array, types.intp, types.intp), emit)


@_intrinsic
def store(_: Any, block: Any, array: Any, start: Any, stride: Any) -> Any:
    """Write a block."""

    def emit(builder: Any, rows: Rows, *address: ir.Value) -> None:
        for row, target in zip(rows, _row_starts(builder, *address), strict=True):
            builder.store(row, builder.bitcast(target, _ROW.as_pointer()), align=4)

    return _operation(types.void, (_BLOCK, array, types.intp, types.intp), emit)


@_intrinsic
def product(_: Any, array: Any, start: Any, stride: Any, block: Any) -> Any:
    """Return the matrix product of a block in memory, on the left, and ``block``."""

    def emit(builder: Any, data: ir.Value, start: ir.Value, stride: ir.Value, rows: Rows) -> Rows:
        def combine(left: ir.Value) -> ir.Value:
            factors = [builder.load(builder.gep(left, [start.type(k)])) for k in range(SIDE)]
            repeated = map(partial(_repeat, builder), factors)
            terms = map(partial(builder.fmul, flags=_FUSE), repeated, rows, strict=True)
            return reduce(partial(builder.fadd, flags=_FUSE), terms)

        return list(map(combine, _row_starts(builder, data, start, stride)))

    return _operation(_BLOCK, (array, types.intp, types.intp, _BLOCK), emit)


@_intrinsic
def filled(_: Any, number: Any) -> Any:
    """Return a block of one repeated number."""
    return _operation(_BLOCK, (types.float32,), lambda builder, x: [_repeat(builder, x)] * SIDE)


@_intrinsic
def total(_: Any, block: Any) -> Any:
    """Return the sum of a block's elements."""
    return _operation(
        types.float32, (_BLOCK,), lambda builder, rows: _fold(builder, rows, builder.fadd)
    )


@_intrinsic
def smallest(_: Any, block: Any) -> Any:
    """Return a block's smallest element."""

    def emit(builder: Any, rows: Rows) -> ir.Value:
        return _fold(
            builder, rows, lambda a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b)
        )

    return _operation(types.float32, (_BLOCK,), emit)


@_intrinsic
def find(_: Any, block: Any, number: Any) -> Any:
    """Return the flat index of the first element equal to ``number``, or else the last index."""

    def emit(builder: Any, rows: Rows, number: ir.Value) -> ir.Value:
        bits = ir.IntType(AREA)
        found = bits(1 << (AREA - 1))
        for index, row in enumerate(rows):
            equal = builder.fcmp_ordered("==", row, _repeat(builder, number))
            mask = builder.zext(builder.bitcast(equal, ir.IntType(SIDE)), bits)
            found = builder.or_(found, builder.shl(mask, bits(SIDE * index)))
        return builder.cttz(found, cgutils.true_bit)

    return _operation(types.int64, (_BLOCK, types.float32), emit)


def _define(symbol: Callable[..., Any], emit_row: Callable[..., ir.Value]) -> None:
    """Give blocks an elementwise binary operator."""

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> ir.Value:
        def rows(kind: Any, value: ir.Value) -> Rows:
            if kind == _BLOCK:
                return cgutils.unpack_tuple(builder, value, SIDE)
            return [_repeat(builder, context.cast(builder, value, kind, types.float32))] * SIDE

        left, right = map(rows, signature.args, operands, strict=True)
        return cgutils.pack_array(
            builder, list(map(partial(emit_row, builder), left, right, strict=True))
        )

    def result(left: Any, right: Any) -> Any:
        return _BLOCK if _BLOCK in (left, right) else None

    extending.type_callable(symbol)(lambda _: result)
    for kinds in (_BlockType, _BlockType), (_BlockType, types.Number), (types.Number, _BlockType):
        extending.lower_builtin(symbol, *kinds)(generate)


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSE))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSE))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSE))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(
    operator.gt,
    lambda builder, a, b: builder.select(
        builder.fcmp_ordered(">", a, b), _ROW([1.0] * SIDE), _ROW(None)
    ),
)
