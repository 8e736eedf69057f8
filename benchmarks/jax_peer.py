"""A peer for throughput.py: the MLP under SGD, with a whole epoch compiled by JAX.

It needs `pip install jax`.
"""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
from cases import serve

PIXELS = 784
CLASSES = 10
HALF_WORD_BITS = 16
HALF_WORD_VALUES = 2**HALF_WORD_BITS


def as_split(images, labels):
    flat_images = images.reshape(len(images), -1)
    return jnp.float32(flat_images) / 255, jnp.int32(labels)


def load(train_images, train_labels, test_images, test_labels):
    return as_split(train_images, train_labels), as_split(test_images, test_labels)


def initial_weights(hidden, random):
    """A matrix and a bias for each layer."""
    weights = []
    for inputs, outputs in itertools.pairwise([PIXELS, *hidden, CLASSES]):
        matrix = random.uniform(-1, 1, size=(inputs, outputs)) / np.sqrt(inputs)
        bias = random.uniform(-1, 1, size=outputs) / np.sqrt(inputs)
        weights.append([jnp.float32(matrix), jnp.float32(bias)])
    return weights


def forward(weights, x, masks=None):
    *hidden_layers, output_layer = weights
    for depth, (matrix, bias) in enumerate(hidden_layers):
        x = jax.nn.relu(x @ matrix + bias)
        if masks is not None:
            x = x * masks[depth]
    matrix, bias = output_layer
    return x @ matrix + bias


def mean_loss(logits, labels):
    log_totals = jax.nn.logsumexp(logits, axis=1)
    true_logits = logits[jnp.arange(len(labels)), labels]
    return jnp.mean(log_totals - true_logits)


def dropout_masks(key, shape, rates):
    """Two masks. Random bits are dear, so each word is cut in two, a half for each mask."""
    words = jax.random.bits(key, shape)
    masks = []
    for site in (0, 1):
        half_words = (words >> (HALF_WORD_BITS * site)) % HALF_WORD_VALUES
        is_kept = half_words >= rates[site] * HALF_WORD_VALUES
        masks.append(is_kept / (1 - rates[site]))
    return masks


@functools.partial(jax.jit, donate_argnames="weights")
def epoch(weights, split, schedule, rates):
    """Train two hidden layers of one width. `schedule` has each step's rows, lr and random key."""
    images, labels = split
    _, first_bias = weights[0]
    width = len(first_bias)

    def step(weights, plan):
        rows, lr, key = plan
        masks = dropout_masks(key, (len(rows), width), rates)
        batch_images = images[rows]
        batch_labels = labels[rows]

        def loss_at(weights):
            return mean_loss(forward(weights, batch_images, masks), batch_labels)

        loss, gradients = jax.value_and_grad(loss_at)(weights)
        updated = jax.tree.map(lambda weight, gradient: weight - lr * gradient, weights, gradients)
        return updated, loss

    return jax.lax.scan(step, weights, schedule)


@jax.jit
def evaluate(weights, images, labels):
    """The mean loss and the accuracy."""
    logits = jax.lax.map(functools.partial(forward, weights), images, batch_size=2000)
    return mean_loss(logits, labels), jnp.mean(logits.argmax(1) == labels)


def learning_rates(case, steps):
    """A row for each epoch, and a column for each step. They fall in a straight line to zero."""
    all_steps = case.epochs * steps
    progress = np.arange(all_steps, dtype=np.float32) / all_steps
    lrs = case.lr * (1 - progress)
    return lrs.reshape(case.epochs, steps)


def trial(data, case):
    train, test = data
    _, train_labels = train
    random = np.random.default_rng(0)
    weights = initial_weights(case.hidden, random)
    # A ragged last batch is left out, because it would need a second compilation.
    steps = len(train_labels) // case.batch

    for number, lrs in enumerate(learning_rates(case, steps)):
        order = random.permutation(len(train_labels))
        batches = order[: steps * case.batch].reshape(steps, case.batch)
        keys = jax.random.split(jax.random.key(number), steps)
        rates = jnp.array([case.dropout1, case.dropout2])
        weights, _ = epoch(weights, train, (batches, lrs, keys), rates)
        on_test = jax.device_get(evaluate(weights, *test))
    on_train = jax.device_get(evaluate(weights, *train))
    return on_test, on_train


if __name__ == "__main__":
    serve(load, trial)
