"""A Lightning module on scikit-learn's handwritten digits, fed by a DataLoader with workers and random augmentation.

pip install lightning
dropsweep -m --allow examples/lightning_digits/digits.py trainer=function trainer._target_=digits.train \
    sweep.n_points=10
"""

from collections.abc import Callable
from pathlib import Path

import lightning
import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import v2

DIGITS = load_digits()
IMAGES, LABELS = torch.tensor(DIGITS.images).float().unsqueeze(1) / 16, torch.tensor(DIGITS.target)
TRAIN, TEST, HOLDOUT = torch.randperm(
    len(LABELS), generator=torch.Generator().manual_seed(0)
).split([200, 600, 997])


class Augmented(Dataset):
    augment = v2.RandomApply([v2.RandomCrop(8, padding=1)], p=0.2)

    def __len__(self) -> int:
        return len(TRAIN)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        return self.augment(IMAGES[TRAIN[index]]), LABELS[TRAIN[index]]


class Classifier(lightning.LightningModule):
    def __init__(
        self, conv_dropout: float, dense_dropout: float, lr: float, report: Callable[..., None]
    ) -> None:
        super().__init__()
        self.lr, self.report = lr, report
        self.features = nn.Sequential(
            nn.Conv2d(1, 16, 3), nn.ReLU(), nn.Flatten(), nn.Dropout(conv_dropout)
        )
        self.head = nn.Sequential(
            nn.Linear(16 * 6 * 6, 128), nn.ReLU(), nn.Dropout(dense_dropout), nn.Linear(128, 10)
        )

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(images))

    def configure_optimizers(self) -> tuple[list, list]:
        optimizer = torch.optim.Adam(self.parameters(), self.lr)
        return [optimizer], [
            torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, self.trainer.max_epochs)
        ]

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        return nn.functional.cross_entropy(self(batch[0]), batch[1])

    def on_train_epoch_end(self) -> None:
        losses, hits = self.losses_and_hits(TEST)
        self.report(self.current_epoch + 1, test_loss=losses.mean(), test_score=hits.mean())

    @torch.no_grad()
    def losses_and_hits(self, split: Tensor) -> tuple[Tensor, Tensor]:
        """With dropout and augmentation off, also for the training split."""
        logits, labels = self.eval()(IMAGES[split].to(self.device)).cpu(), LABELS[split]
        self.train()
        return nn.functional.cross_entropy(logits, labels, reduction="none"), (
            logits.argmax(1) == labels
        ).float()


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
    trainer.fit(
        model,
        DataLoader(
            Augmented(), batch_size=50, shuffle=True, num_workers=2, persistent_workers=True
        ),
    )

    (train_loss, _), test, holdout = map(model.losses_and_hits, (TRAIN, TEST, HOLDOUT))
    return {
        "train_eval_loss": train_loss.mean(),
        "test_loss": test[0].mean(),
        "test_score": test[1].mean(),
        "holdout_loss": holdout[0],
        "holdout_score": holdout[1],
    }
