"""What the CPU offers, in Numba's view, so that NUMBA_CPU_FEATURES and the kernel cache agree with us."""

from numba.core.registry import cpu_target

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")

HAS_AVX2 = "+avx2" in _FEATURES
WIDE_REGISTERS = "+avx512bw" in _FEATURES
LANES = 16 if WIDE_REGISTERS else 8  # the floats in a register, or on ARM in two
