"""Single machine instructions that Numba does not expose. They can be called from kernels only."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _count_bits(typing_context: Any, word: Any) -> Any:
    """Count the bits that are set in a 64-bit word."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


def _wide_product(builder: Any, arguments: Any) -> tuple[Any, Any]:
    """Multiply two words to 128 bits, and return the product's high and low halves."""
    narrow = ir.IntType(64)
    wide = ir.IntType(128)
    product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
    return builder.trunc(builder.lshr(product, wide(64)), narrow), builder.trunc(product, narrow)


def _fold_product(typing_context: Any, left: Any, right: Any) -> Any:
    """Return the exclusive-or of the two halves of a product."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.xor(*_wide_product(builder, arguments))

    return types.uint64(types.uint64, types.uint64), generate


def _scale_down(typing_context: Any, word: Any, bound: Any) -> Any:
    """Scale a word from the range of 64 bits to the numbers below `bound`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _wide_product(builder, arguments)[0]

    return types.uint64(types.uint64, types.uint64), generate


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading an item, by its flat index, into the cache. An index out of range does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        flag = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, flag(0), flag(3), flag(1)])  # to read, keep in every cache, data

    return types.void(array, types.int64), generate


count_bits = intrinsic(_count_bits)
fold_product = intrinsic(_fold_product)
scale_down = intrinsic(_scale_down)
prefetch = intrinsic(_prefetch)
