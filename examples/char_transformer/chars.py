"""A character-level transformer with three rates, on Python's language reference.

It has a loss, but no accuracy. To sweep it:

    dropsweep -m --allow examples/char_transformer/chars.py \
        trainer=function trainer._target_=chars.train \
        'sweep.rates="interval(0.0,0.5)"' sweep.n_points=8 confirm.seeds=3
"""

import random
from collections.abc import Callable, Iterator
from pydoc_data.topics import topics

import torch
from torch import Tensor, nn
from torch.nn import functional as F

SYMBOLS = 128  # The text is ASCII.
CONTEXT = 32  # How many characters the model reads.
PASSAGE_START = 20  # Where in its paragraph a passage begins.
PASSAGE_END = PASSAGE_START + CONTEXT + 1  # The last character is predicted, but never read.
BLOCKS = 2
HEADS = 4
BATCH_SIZE = 16
STEPS_BETWEEN_REPORTS = 50


def prose_paragraphs() -> Iterator[str]:
    """The long paragraphs that begin with a letter, each on one line."""
    for topic in topics.values():
        for paragraph in topic.split("\n\n"):
            text = " ".join(paragraph.split())
            if len(text) > 100 and text[0].isalpha():
                yield text


def load_passages() -> Tensor:
    """A row of character codes for each passage, in a shuffled order that never changes."""
    # A paragraph gives only one passage, so that no split holds the neighbours of another's text.
    distinct = set()
    for paragraph in prose_paragraphs():
        codes = paragraph.encode("ascii", errors="ignore")
        distinct.add(codes[PASSAGE_START:PASSAGE_END])
    passages = sorted(distinct)
    random.Random(0).shuffle(passages)
    return torch.tensor([list(passage) for passage in passages])


PASSAGES = load_passages()
TEST = PASSAGES[:150]
HOLDOUT = PASSAGES[150:450]
TRAIN = PASSAGES[450:]


class Block(nn.Module):
    """Causal self-attention, then an MLP. Each adds its output to its input."""

    def __init__(self, width: int, attn_dropout: float, mlp_dropout: float) -> None:
        super().__init__()
        self.attn_dropout = attn_dropout
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width),
            nn.GELU(),
            nn.Linear(4 * width, width),
            nn.Dropout(mlp_dropout),
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attend(x)
        return x + self.mlp(x)

    def attend(self, x: Tensor) -> Tensor:
        qkv = self.qkv(x).unflatten(2, (3, HEADS, -1))  # (passage, place, 3, head, feature)
        query, key, value = qkv.permute(2, 0, 3, 1, 4)  # each (passage, head, place, feature)

        # Unlike nn.Dropout, this function does not know of model.eval(), so we turn its rate off.
        rate = self.attn_dropout if self.training else 0.0
        heads = F.scaled_dot_product_attention(query, key, value, dropout_p=rate, is_causal=True)

        joined = heads.transpose(1, 2).flatten(2)  # (passage, place, width)
        return self.merge(joined)


class Transformer(nn.Module):
    """Predicts each character of a passage from those before it."""

    def __init__(
        self, width: int, embed_dropout: float, attn_dropout: float, mlp_dropout: float
    ) -> None:
        super().__init__()
        self.symbols = nn.Embedding(SYMBOLS, width)
        self.places = nn.Parameter(torch.randn(CONTEXT, width))
        blocks = [Block(width, attn_dropout, mlp_dropout) for _ in range(BLOCKS)]
        self.layers = nn.Sequential(
            nn.Dropout(embed_dropout),
            *blocks,
            nn.LayerNorm(width),
            nn.Linear(width, SYMBOLS),
        )

    def forward(self, passages: Tensor) -> Tensor:
        """Each passage's loss, in nats a character."""
        passages = passages.to(self.places.device)
        inputs = passages[:, :-1]
        targets = passages[:, 1:]
        logits = self.layers(self.symbols(inputs) + self.places)
        # cross_entropy wants the symbols on the second axis, and the places after them.
        losses = F.cross_entropy(logits.transpose(1, 2), targets, reduction="none")
        return losses.mean(dim=1)


@torch.no_grad()
def evaluate(model: Transformer, passages: Tensor) -> Tensor:
    """Each passage's loss, with dropout off."""
    model.eval()
    return model(passages)


def train(
    embed_dropout: float,
    attn_dropout: float,
    mlp_dropout: float,
    report: Callable[..., None],
    device: str,
    steps: int = 400,
    width: int = 64,
    lr: float = 6e-3,
) -> dict:
    """One trial. dropsweep passes the three rates, `report` and `device`."""
    model = Transformer(width, embed_dropout, attn_dropout, mlp_dropout).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=lr, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(
        optimizer, start_factor=1, end_factor=0.1, total_iters=steps
    )

    for step in range(steps):
        if step % STEPS_BETWEEN_REPORTS == 0:
            report(step, test_loss=evaluate(model, TEST).mean())
        model.train()
        rows = torch.randint(len(TRAIN), size=(BATCH_SIZE,))
        optimizer.zero_grad()
        loss = model(TRAIN[rows]).mean()
        loss.backward()
        optimizer.step()
        schedule.step()

    test_loss = evaluate(model, TEST).mean()
    report(steps, test_loss=test_loss)
    return {
        "train_eval_loss": evaluate(model, TRAIN).mean(),
        "test_loss": test_loss,
        # A value for each example lets the verdict's intervals allow for the luck of the holdout.
        "holdout_loss": evaluate(model, HOLDOUT),
        "perplexity": test_loss.exp(),
    }
