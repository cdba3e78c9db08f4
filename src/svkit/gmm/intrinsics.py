"""Two operations that numba cannot express, as LLVM code that suits any processor.

Top-N scoring multiplies thousands of thin matrices, for which a BLAS spends as long on copying its
operands as on arithmetic. Arrays are C-contiguous float32, and nothing is checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

ROWS = 6
COLUMNS = 16
"""The block of a product that stays in registers: twelve of AVX2's sixteen."""

_INT = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), COLUMNS)


def _data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


@intrinsic
def multiply_block(typing: Any, left: Any, right: Any, out: Any, panel: Any) -> Any:
    """`multiply_block(left, right, out, panel)` sets a block of `out` to `left @ right[panel]`.

    `left` is (ROWS, depth) and `right` (panels, depth, COLUMNS). `out` is (ROWS, panels * COLUMNS),
    and the block is its COLUMNS columns number `panel`.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        left, right, out = (_data(context, builder, signature.args[i], args[i]) for i in range(3))
        right, out = (builder.bitcast(data, _VECTOR.as_pointer()) for data in (right, out))
        shape = context.make_array(signature.args[1])(context, builder, args[1]).shape
        panels, depth, _ = cgutils.unpack_tuple(builder, shape)

        def at(data: Any, row: Any, stride: Any, column: Any) -> Any:
            return builder.gep(data, [builder.add(builder.mul(row, stride), column)])

        sums = [cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in range(ROWS)]
        with cgutils.for_range(builder, depth) as loop:
            columns = builder.load(at(right, args[3], depth, loop.index), align=4)
            for row, total in enumerate(sums):
                value = builder.load(at(left, depth.type(row), depth, loop.index))
                lane = builder.insert_element(_VECTOR(None), value, _INT(0))
                lanes = builder.shuffle_vector(lane, lane, ir.VectorType(_INT, COLUMNS)(None))
                product = builder.fmul(lanes, columns, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for row, total in enumerate(sums):
            builder.store(builder.load(total), at(out, depth.type(row), panels, args[3]), align=4)

    return types.void(left, right, out, types.intp), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """`prefetch(array, index)` starts loading the value at a flat index, which need not exist."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.gep(_data(context, builder, signature.args[0], args[0]), [args[1]])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For reading, into the second-level cache, as data.
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), *map(_INT, (0, 2, 1))])

    return types.void(array, types.intp), generate
