"""SIMD operations for kernels, where a loop would be too short to vectorise or to predict.

LLVM turns each block into whatever the processor has. A block is read and written whole, so an
array needs one block of room beyond its last number.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

WORDS_PER_BLOCK, CELLS_PER_BLOCK = 4, 16
_WORD, _CELL = ir.IntType(64), ir.IntType(32)
_WORDS, _CELLS = ir.VectorType(_WORD, WORDS_PER_BLOCK), ir.VectorType(_CELL, CELLS_PER_BLOCK)
_Array = NDArray[Any]


def _intersect_blocks(_: Any, bitmaps: Any, words: Any, left: Any, right: Any, both: Any) -> Any:
    """Do what `eclat.intersect` does, for bitmaps of whole blocks."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(bitmaps)(context, builder, arguments[0]).data
        stop, *starts = arguments[1:]
        sums = cgutils.alloca_once_value(builder, _WORDS(None))
        with cgutils.for_range_slice(builder, _WORD(0), stop, _WORD(WORDS_PER_BLOCK)) as (word, _):
            planes, first, second, target = (
                _block_at(builder, data, builder.add(start, word), _WORDS)
                for start in (_WORD(0), *starts)
            )
            common = builder.and_(builder.load(first, align=8), builder.load(second, align=8))
            bits = _call(builder, "ctpop", _WORDS, common)
            weighed = builder.shl(bits, builder.load(planes, align=8))
            builder.store(common, target, align=8)
            builder.store(builder.add(builder.load(sums), weighed), sums)
        return _call(builder, "vector.reduce.add", _WORD, builder.load(sums))

    return numba.int64(bitmaps, *[numba.int64] * 4), emit


def _copy_block(_: Any, source: Any, start: Any, target: Any, at: Any) -> Any:
    """Copy the block of cells at `start` in the source to `at` in the target."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        block = builder.load(_cells_at(context, builder, source, *arguments[:2]), align=4)
        builder.store(block, _cells_at(context, builder, target, *arguments[2:]), align=4)

    return numba.void(source, numba.int64, target, numba.int64), emit


def _comparison(operator: str) -> Callable[[_Array, int, int], int]:
    """Make an operation that compares a block with a number, and gives a bit for each cell."""

    def compare(_: Any, cells: Any, start: Any, number: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            block = builder.load(_cells_at(context, builder, cells, *arguments[:2]), align=4)
            in_first = builder.insert_element(_CELLS(None), arguments[2], _CELL(0))
            in_each = builder.shuffle_vector(in_first, in_first, _CELLS(None))
            holds = builder.icmp_unsigned(operator, block, in_each)
            return builder.zext(builder.bitcast(holds, ir.IntType(CELLS_PER_BLOCK)), _WORD)

        return numba.int64(cells, numba.int64, numba.uint32), emit

    comparison: Callable[[_Array, int, int], int] = intrinsic(compare)
    return comparison


def _lowest_bit(_: Any, bits: Any) -> Any:
    """Return the position of the lowest set bit."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return numba.int64(numba.int64), emit


def _cells_at(context: Any, builder: Any, kind: Any, array: Any, position: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return _block_at(builder, data, position, _CELLS)


def _block_at(builder: Any, data: Any, position: Any, block: Any) -> Any:
    return builder.bitcast(builder.gep(data, [position]), block.as_pointer())


def _call(builder: Any, operation: str, result: Any, words: Any) -> Any:
    name, kind = f"llvm.{operation}.v{WORDS_PER_BLOCK}i64", ir.FunctionType(result, [_WORDS])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [words])


intersect_blocks: Callable[[_Array, int, int, int, int], int] = intrinsic(_intersect_blocks)
copy_block: Callable[[_Array, int, _Array, int], None] = intrinsic(_copy_block)
cells_equal_to, cells_at_least = _comparison("=="), _comparison(">=")
lowest_bit: Callable[[int], int] = intrinsic(_lowest_bit)
