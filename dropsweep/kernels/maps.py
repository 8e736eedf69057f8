"""The records that describe a block of a CNN: a 3 x 3 convolution, 2 x 2 pooling and ReLU.

A window is the 2 x 2 pixels that are pooled into one. A patch is the 3 x 3 pixels that a filter
reads for one of them. With the channels last in memory, a patch is three runs of floats.
"""

from typing import Any

import numpy as np

from dropsweep.kernels.jit import inlined
from dropsweep.kernels.updates import PARAMETER

SIDE = 3  # of a patch
# A window's winner is its largest pixel, numbered row by row from 0. It has none if ReLU gave 0.
NO_WINNER = 4

# Memory for each image of a batch. With a stride of 0 bytes, the images take turns in one place.
SLOTS = np.dtype([("address", "i8"), ("stride", "i8")], align=True)

# A batch of images or of feature maps. Those that a convolution reads have a border of zeros,
# which is thicker after an odd number of rows or columns, so that every window is whole.
MAPS = np.dtype(
    [
        ("height", "i8"),
        ("width", "i8"),
        ("channels", "i8"),
        ("line", "i8"),  # the elements from one row to the next
        ("first", "i8"),  # the elements before the first pixel inside the border
        ("size", "i8"),  # the elements of one image, with its border
        # These three are laid out alike. Each may be read and written a panel past its end.
        ("values", SLOTS),
        ("slopes", SLOTS),  # at address 0 if none are wanted
        ("winners", SLOTS),  # bytes, at address 0 if none are wanted
    ],
    align=True,
)

BLOCK = np.dtype(
    [
        ("inputs", MAPS),
        ("outputs", MAPS),
        ("weight", PARAMETER),  # a filter for each output channel, laid out as a patch
        ("bias", PARAMETER),
        # The addresses of scratch memory, which starts as zeros.
        ("offsets", "i8"),  # of each element of a patch from its first, as int32s
        ("panels", "i8"),  # the filters, as the forward pass reads them
        ("biases", "i8"),  # padded to whole groups
        ("terms", "i8"),  # Winograd's, of one image
        ("term_sums", "i8"),  # of one tile
        ("filters", "i8"),  # the filters, with each run padded to whole chunks
        ("gradient", "i8"),  # of those padded filters
        ("bias_gradient", "i8"),
        ("corners", "i8"),  # of each winner's patch from its window's first, as int32s
        ("slopes", "i8"),  # a list of one channel's slopes that are not 0
        ("places", "i8"),  # and of where the patch of each begins, as int32s
    ],
    align=True,
)


@inlined
def slot(slots: Any, image: int) -> int:
    return slots.address + image * slots.stride
