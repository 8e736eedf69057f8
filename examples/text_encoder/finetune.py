"""Fine-tuning a small text encoder with Hugging Face's Trainer: which of Python's packages is a docstring from?

pip install transformers accelerate
dropsweep -m --allow examples/text_encoder/finetune.py trainer=function trainer._target_=finetune.train \
    'sweep.rates="interval(0.0,0.4)"' sweep.n_points=5 confirm.seeds=3
"""

import ast
import random
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from transformers import (
    AutoTokenizer,
    BertForSequenceClassification,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
PACKAGES = ["asyncio", "email", "logging", "unittest"]


def first_lines(package: str) -> Iterator[str]:
    for file in sorted(Path(sysconfig.get_path("stdlib"), package).glob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and (
                docstring := ast.get_docstring(node)
            ):
                yield docstring.splitlines()[0]


def load_examples() -> list[dict]:
    tokenizer = AutoTokenizer.from_pretrained(ENCODER)
    labels = {
        line: label for label, package in enumerate(PACKAGES) for line in first_lines(package)
    }
    return [
        dict(
            tokenizer(line, truncation=True, padding="max_length", max_length=14),
            labels=labels[line],
        )
        for line in random.Random(0).sample(sorted(labels), len(labels))
    ]


EXAMPLES = load_examples()
TRAIN, TEST, HOLDOUT = EXAMPLES[:64], EXAMPLES[64:160], EXAMPLES[160:320]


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
    model = BertForSequenceClassification.from_pretrained(
        ENCODER,
        num_labels=len(PACKAGES),
        hidden_dropout_prob=hidden_dropout_prob,
        attention_probs_dropout_prob=attention_probs_dropout_prob,
    )
    model.bert.embeddings.requires_grad_(
        False
    )  # half of the weights, of which these few lines would touch little

    class Reporter(TrainerCallback):
        def on_evaluate(self, args: Any, state: Any, control: Any, metrics: dict, **_: Any) -> None:
            report(state.global_step, test_loss=metrics["eval_loss"])

    arguments = TrainingArguments(
        str(folder),
        seed=seed,  # left out, it is 42 in every trial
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
        model, arguments, train_dataset=TRAIN, eval_dataset=TEST, callbacks=[Reporter()]
    )
    running = (
        trainer.train().training_loss
    )  # a mean over the whole run, with dropout on: no use for the gap

    def losses_and_hits(examples: list[dict]) -> tuple[torch.Tensor, torch.Tensor]:
        logits, labels = map(torch.as_tensor, trainer.predict(examples)[:2])
        return torch.nn.functional.cross_entropy(logits, labels, reduction="none"), (
            logits.argmax(1) == labels
        ).float()

    (train_loss, _), test, holdout = map(losses_and_hits, (TRAIN, TEST, HOLDOUT))
    return {
        "running_train_loss": running,
        "train_eval_loss": train_loss.mean(),
        "test_loss": test[0].mean(),
        "test_score": test[1].mean(),
        "holdout_loss": holdout[0],
        "holdout_score": holdout[1],
    }
