"""A peer for throughput.py: the MLP under SGD, with a whole epoch compiled by JAX. Needs `pip install jax`."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
from cases import serve


def load(train_images, train_labels, test_images, test_labels):
    splits = (train_images, train_labels), (test_images, test_labels)
    return [
        (jnp.float32(images.reshape(len(images), -1)) / 255, jnp.int32(labels))
        for images, labels in splits
    ]


def forward(weights, x, masks=None):
    for depth, (matrix, bias) in enumerate(weights):
        if depth:
            x = jax.nn.relu(x) if masks is None else jax.nn.relu(x) * masks[depth - 1]
        x = x @ matrix + bias
    return x


def mean_loss(logits, labels):
    return jnp.mean(jax.nn.logsumexp(logits, axis=1) - logits[jnp.arange(len(labels)), labels])


@functools.partial(jax.jit, donate_argnames="weights")
def epoch(weights, split, schedule, rates):
    """For two hidden layers of one width. Random bits are dear, so each word is cut in two, a half for each mask."""

    def step(weights, plan):
        rows, lr, key = plan
        words = jax.random.bits(key, (len(rows), weights[1][0].shape[0]))
        masks = [
            ((words >> 16 * site) % 2**16 >= rates[site] * 2**16) / (1 - rates[site])
            for site in (0, 1)
        ]
        images, labels = (array[rows] for array in split)
        loss, gradients = jax.value_and_grad(
            lambda at: mean_loss(forward(at, images, masks), labels)
        )(weights)
        return jax.tree.map(
            lambda weight, gradient: weight - lr * gradient, weights, gradients
        ), loss

    return jax.lax.scan(step, weights, schedule)


@jax.jit
def evaluate(weights, images, labels):
    logits = jax.lax.map(functools.partial(forward, weights), images, batch_size=2000)
    return mean_loss(logits, labels), jnp.mean(logits.argmax(1) == labels)


def trial(data, case):
    (train, test), random = data, np.random.default_rng(0)
    weights = [
        [
            jnp.float32(random.uniform(-1, 1, shape) / np.sqrt(inputs))
            for shape in ((inputs, outputs), outputs)
        ]
        for inputs, outputs in itertools.pairwise([784, *case.hidden, 10])
    ]
    rows, steps = (
        len(train[1]),
        len(train[1]) // case.batch,
    )  # a ragged last batch would need a second compilation
    lrs = case.lr * (1 - np.arange(case.epochs * steps, dtype=np.float32) / (case.epochs * steps))
    for number, epoch_lrs in enumerate(lrs.reshape(case.epochs, steps)):
        batches = random.permutation(rows)[: steps * case.batch].reshape(steps, case.batch)
        schedule = batches, epoch_lrs, jax.random.split(jax.random.key(number), steps)
        weights, _ = epoch(weights, train, schedule, jnp.array(case.rates[1:]))
        on_test = jax.device_get(evaluate(weights, *test))
    return on_test, jax.device_get(evaluate(weights, *train))


if __name__ == "__main__":
    serve(load, trial)
