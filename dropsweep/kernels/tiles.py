"""The inner loops of a product: a block of the left operand times a panel, with the sums held in registers."""

from typing import Any, NamedTuple

from dropsweep.kernels.blocks import PANEL
from dropsweep.kernels.cpu import HAS_AVX2, WIDE_REGISTERS
from dropsweep.kernels.jit import inner, variant
from dropsweep.kernels.memory import prefetch, shift
from dropsweep.kernels.vectors import integers_to_floats, load, multiply, multiply_add, multiply_add_pairs, store, zeros

TILE_ROWS = 6  # of the widest tile, they fill 24 of AVX-512's 32 registers, or 12 of AVX2's 16
ROWS_AHEAD = 6


class Target(NamedTuple):
    """Where sums go: out = keep * base + factors * sums, with a factor a column."""

    out: Any
    stride: int
    base: Any  # not read if `keep` is 0
    base_stride: int
    keep: Any  # float32
    factors: Any
    columns: int
    scratch: Any  # for TILE_ROWS rows of a panel


@inner
def _finish_ragged(out: Any, base: Any, keep: float, sums: Any, count: int) -> None:
    for column in range(count):
        out[column] = keep * base[column] + sums[column] if keep else sums[column]


def _finisher(width: int, paired: bool) -> Any:
    @variant(width, paired)
    def finish(sums: Any, target: Target, row: int, column: int) -> None:
        out, base = (
            shift(target.out, row * target.stride + column),
            shift(target.base, row * target.base_stride + column),
        )
        for line in range(0, width, 16):
            prefetch(out, ROWS_AHEAD * target.stride + line)
        sums = multiply(integers_to_floats(sums) if paired else sums, load(target.factors, column, width))
        if column + width > target.columns:
            store(target.scratch, 0, sums)
            _finish_ragged(out, base, target.keep, target.scratch, target.columns - column)
        elif target.keep:
            store(out, 0, multiply_add(target.keep, load(base, 0, width), sums))
        else:
            store(out, 0, sums)

    return finish


def _dense_tiles(width: int, paired: bool, finish: Any) -> Any:
    accumulate = multiply_add_pairs if paired else multiply_add

    @variant(width, paired)
    def run(left: Any, stride: int, rows: int, steps: int, panel: Any, column: int, target: Target) -> None:
        last = (rows - 1) * stride
        for top in range(0, rows, TILE_ROWS):
            # A ragged last tile computes the last row again in place of the rows that it lacks.
            r0 = top * stride
            r1, r2, r3 = min(r0 + stride, last), min(r0 + 2 * stride, last), min(r0 + 3 * stride, last)
            r4, r5 = min(r0 + 4 * stride, last), min(r0 + 5 * stride, last)
            c0 = c1 = c2 = c3 = c4 = c5 = zeros(width)
            for step in range(steps):
                b = load(panel, step * PANEL + column, width)
                c0 = accumulate(left[r0 + step], b, c0)
                c1 = accumulate(left[r1 + step], b, c1)
                c2 = accumulate(left[r2 + step], b, c2)
                c3 = accumulate(left[r3 + step], b, c3)
                c4 = accumulate(left[r4 + step], b, c4)
                c5 = accumulate(left[r5 + step], b, c5)
            store(target.scratch, 0, c0)
            store(target.scratch, width, c1)
            store(target.scratch, 2 * width, c2)
            store(target.scratch, 3 * width, c3)
            store(target.scratch, 4 * width, c4)
            store(target.scratch, 5 * width, c5)
            for row in range(min(TILE_ROWS, rows - top)):
                finish(load(target.scratch, row * width, width), target, top + row, column)

    return run


def _panel_kernels(paired: bool) -> tuple[Any, Any]:
    accumulate = multiply_add_pairs if paired else multiply_add
    finish = _finisher(PANEL, paired)
    tiles_64 = _dense_tiles(64, paired, finish)
    tiles_32, tiles_16 = (_dense_tiles(width, paired, _finisher(width, paired)) for width in (32, 16))

    @variant(paired)
    def dense(left: Any, stride: int, rows: int, steps: int, panel: Any, target: Target) -> None:
        column = 0
        while column < target.columns:
            if WIDE_REGISTERS and target.columns - column > 48:
                tiles_64(left, stride, rows, steps, panel, column, target)
                column += 64
            elif WIDE_REGISTERS and target.columns - column > 16:
                tiles_32(left, stride, rows, steps, panel, column, target)
                column += 32
            else:
                tiles_16(left, stride, rows, steps, panel, column, target)
                column += 16

    @variant(paired)
    def sparse(values: Any, places: Any, ends: Any, rows: int, panel: Any, target: Target) -> None:
        start = 0
        for row in range(rows):
            sums = zeros(PANEL)
            for at in range(start, ends[row]):
                sums = accumulate(values[at], load(panel, places[at], PANEL), sums)
            finish(sums, target, row, 0)
            start = ends[row]

    return dense, sparse


dense_floats, sparse_floats = _panel_kernels(paired=False)
# Other CPUs are never given pairs, and cannot compile their instruction.
dense_pairs, sparse_pairs = _panel_kernels(paired=True) if HAS_AVX2 else (dense_floats, sparse_floats)
