"""scikit-learn's handwritten digits, in three splits."""

import lightning
import torch
from sklearn.datasets import load_digits
from torch.utils.data import DataLoader, TensorDataset, random_split

BRIGHTEST_PIXEL = 16


class DigitsData(lightning.LightningDataModule):
    def __init__(self, n_train: int, n_val: int, batch_size: int) -> None:
        super().__init__()
        self.batch_size = batch_size
        pixels, labels = map(torch.tensor, load_digits(return_X_y=True))
        examples = TensorDataset(pixels.float() / BRIGHTEST_PIXEL, labels)
        sizes = [n_train, n_val, len(examples) - n_train - n_val]
        # The shuffle has a seed of its own, so that every run gets the same splits.
        shuffle = torch.Generator().manual_seed(0)
        self.train, self.val, self.test = random_split(examples, sizes, shuffle)

    def train_dataloader(self) -> DataLoader:
        return DataLoader(self.train, self.batch_size, shuffle=True)
