"""Cut the embedded sample from Fashion-MNIST: the first few images of each class, in each split.

Run: python scripts/cut_sample.py
"""

import io
import lzma

import numpy as np

from dropsweep.config.data_schema import VisionConfig
from dropsweep.data import vision

N_CLASSES = 10
TRAIN_IMAGES_PER_CLASS = 500
TEST_IMAGES_PER_CLASS = 200


def first_of_each_class(labels: np.ndarray, is_in_split: np.ndarray, count: int) -> np.ndarray:
    """The rows of a split's first `count` examples of each class, in their original order."""
    chosen = []
    for label in range(N_CLASSES):
        rows = np.flatnonzero(is_in_split & (labels == label))
        chosen.append(rows[:count])
    return np.sort(np.concatenate(chosen))


def main() -> None:
    whole = vision.source(VisionConfig(name="fashion_mnist")).decode()
    train_rows = first_of_each_class(whole.labels, ~whole.is_test, TRAIN_IMAGES_PER_CLASS)
    test_rows = first_of_each_class(whole.labels, whole.is_test, TEST_IMAGES_PER_CLASS)
    images = whole.features.squeeze(axis=1)  # They are grey, so they need no axis for channels.
    labels = whole.labels.astype(np.uint8)

    packed = io.BytesIO()
    np.savez(
        packed,
        x_train=images[train_rows],
        y_train=labels[train_rows],
        x_test=images[test_rows],
        y_test=labels[test_rows],
    )
    compressed = lzma.compress(packed.getvalue(), preset=9)
    vision.SAMPLE_FILE.write_bytes(compressed)


if __name__ == "__main__":
    main()
