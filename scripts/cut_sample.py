"""Cut the embedded sample from Fashion-MNIST: the first 500 training and 200 test images of each class.

Run: python scripts/cut_sample.py
"""

import io
import lzma

import numpy as np

from dropsweep.config.data_schema import VisionConfig
from dropsweep.data import vision


def main() -> None:
    whole = vision.source(VisionConfig(name="fashion_mnist")).decode()
    arrays = {}
    for split, in_split, per_class in (
        ("train", ~whole.is_test, 500),
        ("test", whole.is_test, 200),
    ):
        by_class = [
            np.flatnonzero(in_split & (whole.labels == label))[:per_class] for label in range(10)
        ]
        rows = np.sort(np.concatenate(by_class))
        arrays[f"x_{split}"] = whole.features[rows, 0]
        arrays[f"y_{split}"] = whole.labels[rows].astype(np.uint8)
    packed = io.BytesIO()
    np.savez(packed, **arrays)
    vision.SAMPLE_FILE.write_bytes(lzma.compress(packed.getvalue(), preset=9))


if __name__ == "__main__":
    main()
