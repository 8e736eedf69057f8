"""What the CPU offers.

This is Numba's view of it, so that NUMBA_CPU_FEATURES and the kernel cache agree with us.
"""

from typing import NamedTuple

from numba.core.registry import cpu_target

_, _NAME, _listed = cpu_target.target_context.codegen().magic_tuple()
_FEATURES = _listed.split(",")

HAS_AVX2 = "+avx2" in _FEATURES
WIDE_REGISTERS = "+avx512bw" in _FEATURES
LANES = 16 if WIDE_REGISTERS else 8  # the floats in a register, or on ARM in two


class Skipping(NamedTuple):
    """When it pays for a product to skip the zeros of its left operand."""

    densest: float  # the share of non-zeros up to which it does, if the product is very wide
    listing: float  # what it costs to list the non-zeros first, in columns of a dense product
    narrowest: int  # in columns


def _skipping() -> Skipping:
    if _NAME == "znver1":
        # Its multipliers are so slow that all else is cheap beside them.
        return Skipping(densest=0.92, listing=5, narrowest=17)
    if _NAME == "znver3":
        return Skipping(densest=0.92, listing=10, narrowest=17)
    if WIDE_REGISTERS and _NAME != "znver4":
        # These finish two 512-bit multiplications a cycle, and their loads cannot keep up.
        return Skipping(densest=0.45, listing=12, narrowest=49)
    return Skipping(densest=0.75, listing=12, narrowest=49)


SKIPPING = _skipping()
