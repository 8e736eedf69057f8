"""A character-level transformer with three rates, on Python's language reference. It has no accuracy.

dropsweep -m --allow examples/char_transformer/chars.py trainer=function trainer._target_=chars.train \
    'sweep.rates="interval(0.0,0.5)"' sweep.n_points=8 confirm.seeds=3
"""

import random
from collections.abc import Callable
from pydoc_data.topics import topics

import torch
from torch import Tensor, nn
from torch.nn import functional as F

CONTEXT, BATCH, HEADS, SYMBOLS = 32, 16, 4, 128


def load_passages() -> Tensor:
    """One passage from each paragraph of prose, so that no split holds the neighbours of another's text."""
    paragraphs = (
        " ".join(each.split()) for topic in topics.values() for each in topic.split("\n\n")
    )
    prose = (
        each.encode("ascii", "ignore")
        for each in paragraphs
        if len(each) > 100 and each[0].isalpha()
    )
    passages = sorted({each[20 : 21 + CONTEXT] for each in prose})
    random.Random(0).shuffle(passages)
    return torch.tensor(list(map(list, passages)))


PASSAGES = load_passages()
TEST, HOLDOUT, TRAIN = PASSAGES[:150], PASSAGES[150:450], PASSAGES[450:]


class Block(nn.Module):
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
        q, k, v = self.qkv(x).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        # This function does not know of model.eval().
        heads = F.scaled_dot_product_attention(
            q, k, v, dropout_p=self.attn_dropout * self.training, is_causal=True
        )
        x = x + self.merge(heads.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


class Transformer(nn.Module):
    def __init__(
        self, width: int, embed_dropout: float, attn_dropout: float, mlp_dropout: float
    ) -> None:
        super().__init__()
        self.symbols, self.places = (
            nn.Embedding(SYMBOLS, width),
            nn.Parameter(torch.randn(CONTEXT, width)),
        )
        blocks = [Block(width, attn_dropout, mlp_dropout) for _ in range(2)]
        self.layers = nn.Sequential(
            nn.Dropout(embed_dropout), *blocks, nn.LayerNorm(width), nn.Linear(width, SYMBOLS)
        )

    def forward(self, passages: Tensor) -> Tensor:
        """Each passage's loss, in nats a character."""
        passages = passages.to(self.places.device)
        logits = self.layers(self.symbols(passages[:, :-1]) + self.places)
        return F.cross_entropy(logits.mT, passages[:, 1:], reduction="none").mean(1)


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
    model = Transformer(width, embed_dropout, attn_dropout, mlp_dropout).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.1, steps)

    @torch.no_grad()
    def losses(passages: Tensor) -> Tensor:
        return model.eval()(passages)

    for step in range(steps):
        if step % 50 == 0:
            report(step, test_loss=losses(TEST).mean())
        optimizer.zero_grad()
        model.train()(TRAIN[torch.randint(len(TRAIN), (BATCH,))]).mean().backward()
        optimizer.step()
        schedule.step()

    test_loss = losses(TEST).mean()
    report(steps, test_loss=test_loss)
    return {
        "train_eval_loss": losses(TRAIN).mean(),
        "test_loss": test_loss,
        "holdout_loss": losses(HOLDOUT),
        "perplexity": test_loss.exp(),
    }
