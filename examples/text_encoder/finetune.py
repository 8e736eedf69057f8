"""Fine-tuning a small text encoder with Hugging Face's Trainer.

The task is to tell which of Python's packages a docstring is from. To sweep it:

    pip install transformers accelerate
    dropsweep -m --allow examples/text_encoder/finetune.py \
        trainer=function trainer._target_=finetune.train \
        'sweep.rates="interval(0.0,0.4)"' sweep.n_points=5 confirm.seeds=3
"""

import ast
import random
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import (
    AutoTokenizer,
    BertForSequenceClassification,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
PACKAGES = ["asyncio", "email", "logging", "unittest"]
MAX_TOKENS = 14


def first_lines(package: str) -> Iterator[str]:
    """The first line of the docstring of each function and class in a standard package."""
    folder = Path(sysconfig.get_path("stdlib"), package)
    for file in sorted(folder.glob("*.py")):
        tree = ast.parse(file.read_bytes())
        for node in ast.walk(tree):
            if not isinstance(node, ast.FunctionDef | ast.ClassDef):
                continue
            docstring = ast.get_docstring(node)
            if docstring:
                yield docstring.splitlines()[0]


def load_examples() -> list[dict]:
    """The tokens and the label of each distinct line, in a shuffled order that never changes."""
    label_of_line = {}
    for label, package in enumerate(PACKAGES):
        for line in first_lines(package):
            label_of_line[line] = label
    lines = sorted(label_of_line)
    shuffled_lines = random.Random(0).sample(lines, len(lines))

    tokenizer = AutoTokenizer.from_pretrained(ENCODER)
    examples = []
    for line in shuffled_lines:
        tokens = tokenizer(line, truncation=True, padding="max_length", max_length=MAX_TOKENS)
        examples.append(dict(tokens, labels=label_of_line[line]))
    return examples


EXAMPLES = load_examples()
TRAIN = EXAMPLES[:64]
TEST = EXAMPLES[64:160]
HOLDOUT = EXAMPLES[160:320]


class Reporter(TrainerCallback):
    """Passes the test loss on to dropsweep, whenever the Trainer has measured it."""

    def __init__(self, report: Callable[..., None]) -> None:
        self.report = report

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: dict, **_: Any) -> None:
        self.report(state.global_step, test_loss=metrics["eval_loss"])


def losses_and_hits(trainer: Trainer, examples: list[dict]) -> tuple[Tensor, Tensor]:
    """Each example's loss, and whether it is classified correctly, as 1 or 0. Dropout is off."""
    output = trainer.predict(examples)
    logits = torch.as_tensor(output.predictions)
    labels = torch.as_tensor(output.label_ids)
    losses = F.cross_entropy(logits, labels, reduction="none")
    hits = logits.argmax(dim=1) == labels
    return losses, hits.float()


def train(
    report: Callable[..., None],
    seed: int,
    device: str,
    folder: Path,
    hidden_dropout_prob: float = 0.1,
    attention_probs_dropout_prob: float = 0.1,
    epochs: int = 8,
    lr: float = 4e-4,
) -> dict:
    """One trial. dropsweep passes `report`, `seed`, `device`, `folder` and the two rates."""
    model = BertForSequenceClassification.from_pretrained(
        ENCODER,
        num_labels=len(PACKAGES),
        hidden_dropout_prob=hidden_dropout_prob,
        attention_probs_dropout_prob=attention_probs_dropout_prob,
    )
    # The embeddings are half of the weights, and so little text would touch few of them.
    model.bert.embeddings.requires_grad_(False)

    arguments = TrainingArguments(
        output_dir=str(folder),
        seed=seed,  # If this is left out, the seed is 42 in every trial.
        use_cpu=device == "cpu",
        num_train_epochs=epochs,
        learning_rate=lr,
        per_device_train_batch_size=16,
        per_device_eval_batch_size=96,
        eval_strategy="steps",
        eval_steps=0.5,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    trainer = Trainer(
        model=model,
        args=arguments,
        train_dataset=TRAIN,
        eval_dataset=TEST,
        callbacks=[Reporter(report)],
    )
    training = trainer.train()

    train_losses, _ = losses_and_hits(trainer, TRAIN)
    test_losses, test_hits = losses_and_hits(trainer, TEST)
    holdout_losses, holdout_hits = losses_and_hits(trainer, HOLDOUT)
    return {
        # This is a mean over the whole run, with dropout on, so it is of no use for the gap.
        "running_train_loss": training.training_loss,
        "train_eval_loss": train_losses.mean(),
        "test_loss": test_losses.mean(),
        "test_score": test_hits.mean(),
        # A value for each example lets the verdict's intervals allow for the luck of the holdout.
        "holdout_loss": holdout_losses,
        "holdout_score": holdout_hits,
    }
