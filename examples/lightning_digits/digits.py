"""A Lightning module on scikit-learn's handwritten digits.

It is fed by a DataLoader with workers and random augmentation. To sweep it:

    pip install lightning
    dropsweep -m --allow examples/lightning_digits/digits.py \
        trainer=function trainer._target_=digits.train sweep.n_points=10
"""

from collections.abc import Callable
from pathlib import Path

import lightning
import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import v2

DIGITS = load_digits()
BRIGHTEST_PIXEL = 16
IMAGES = torch.tensor(DIGITS.images).float().unsqueeze(1) / BRIGHTEST_PIXEL
LABELS = torch.tensor(DIGITS.target)

# The shuffle has a seed of its own, so that every trial gets the same splits.
SHUFFLED_ROWS = torch.randperm(len(LABELS), generator=torch.Generator().manual_seed(0))
TRAIN = SHUFFLED_ROWS[:200]
TEST = SHUFFLED_ROWS[200:800]
HOLDOUT = SHUFFLED_ROWS[800:]


class Augmented(Dataset):
    """The training split. One time in five, an image is shifted by up to a pixel."""

    augment = v2.RandomApply([v2.RandomCrop(8, padding=1)], p=0.2)

    def __len__(self) -> int:
        return len(TRAIN)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        row = TRAIN[index]
        return self.augment(IMAGES[row]), LABELS[row]


class Classifier(lightning.LightningModule):
    """A small convolutional network, which reports its test scores after each epoch."""

    def __init__(
        self, conv_dropout: float, dense_dropout: float, lr: float, report: Callable[..., None]
    ) -> None:
        super().__init__()
        self.lr = lr
        self.report = report
        self.features = nn.Sequential(
            nn.Conv2d(1, 16, kernel_size=3),
            nn.ReLU(),
            nn.Flatten(),
            nn.Dropout(conv_dropout),
        )
        self.head = nn.Sequential(
            nn.Linear(16 * 6 * 6, 128),
            nn.ReLU(),
            nn.Dropout(dense_dropout),
            nn.Linear(128, 10),
        )

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(images))

    def configure_optimizers(self) -> tuple[list, list]:
        optimizer = torch.optim.Adam(self.parameters(), lr=self.lr)
        schedule = torch.optim.lr_scheduler.LinearLR(
            optimizer, start_factor=1, end_factor=0, total_iters=self.trainer.max_epochs
        )
        return [optimizer], [schedule]

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        images, labels = batch
        return F.cross_entropy(self(images), labels)

    def on_train_epoch_end(self) -> None:
        losses, hits = self.losses_and_hits(TEST)
        self.report(self.current_epoch + 1, test_loss=losses.mean(), test_score=hits.mean())

    @torch.no_grad()
    def losses_and_hits(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Each example's loss, and whether it is classified correctly, as 1 or 0.

        Dropout and augmentation are off, also for the training split.
        """
        images = IMAGES[rows].to(self.device)
        labels = LABELS[rows]
        self.eval()
        logits = self(images).cpu()
        self.train()
        losses = F.cross_entropy(logits, labels, reduction="none")
        hits = logits.argmax(dim=1) == labels
        return losses, hits.float()


def train(
    conv_dropout: float,
    dense_dropout: float,
    report: Callable[..., None],
    seed: int,
    device: str,
    folder: Path,
    epochs: int = 80,
    lr: float = 1e-2,
) -> dict:
    """One trial. dropsweep passes the two rates, `report`, `seed`, `device` and `folder`."""
    lightning.seed_everything(seed, workers=True)
    model = Classifier(conv_dropout, dense_dropout, lr, report)
    trainer = lightning.Trainer(
        accelerator=device,
        max_epochs=epochs,
        default_root_dir=folder,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    loader = DataLoader(
        Augmented(), batch_size=50, shuffle=True, num_workers=2, persistent_workers=True
    )
    trainer.fit(model, loader)

    train_losses, _ = model.losses_and_hits(TRAIN)
    test_losses, test_hits = model.losses_and_hits(TEST)
    holdout_losses, holdout_hits = model.losses_and_hits(HOLDOUT)
    return {
        "train_eval_loss": train_losses.mean(),
        "test_loss": test_losses.mean(),
        "test_score": test_hits.mean(),
        # A value for each example lets the verdict's intervals allow for the luck of the holdout.
        "holdout_loss": holdout_losses,
        "holdout_score": holdout_hits,
    }
