"""What the CPU offers.

This is Numba's view of it, so that NUMBA_CPU_FEATURES and the kernel cache agree with us.
"""

from numba.core.registry import cpu_target

_, _NAME, _listed = cpu_target.target_context.codegen().magic_tuple()
_FEATURES = _listed.split(",")

HAS_AVX2 = "+avx2" in _FEATURES
WIDE_REGISTERS = "+avx512bw" in _FEATURES
LANES = 16 if WIDE_REGISTERS else 8  # the floats in a register, or on ARM in two
# The share of non-zeros at which skipping zeros stops paying. It is lower on the CPUs that
# finish two 512-bit multiplications a cycle, as their loads cannot keep up.
SPARSE_BELOW = 0.45 if WIDE_REGISTERS and _NAME != "znver4" else 0.75
