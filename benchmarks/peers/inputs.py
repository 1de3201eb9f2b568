"""Data that several races and scripts use, and how their tables name an input."""

from typing import Any

import numpy as np
import scipy.sparse

from stepbench.core.points import Array


def described(name: str, data: Any, rank: int | None = None) -> str:
    """As in "MNIST, 5000 x 784, rank 20"."""
    return f"{name}, {' x '.join(map(str, data.shape))}" + (f", rank {rank}" if rank else "")


def photograph(name: str) -> Array:
    """scikit-learn's "china" or "flower", in grey."""
    from sklearn.datasets import load_sample_image  # here, or a measure of memory would include it

    return load_sample_image(f"{name}.jpg").mean(axis=2)


def word_counts(documents: int, words: int, topics: int) -> Array:
    """Documents of 100 words from a topic model whose vocabulary follows Zipf's law."""
    rng = np.random.default_rng(0)
    zipf = 1 / np.arange(1, words + 1)
    vocabularies = rng.dirichlet(500 * zipf / zipf.sum(), topics)
    mixtures = rng.dirichlet(np.full(topics, 0.2), documents)
    return scipy.sparse.csr_array(rng.multinomial(100, mixtures @ vocabularies).astype(float))


def zipf_counts(texts: int, vocabulary: int, length: int, rng: np.random.Generator) -> Array:
    """Counts of words whose frequencies follow Zipf's law, with no topics."""
    frequency = 1 / np.arange(1, vocabulary + 1)
    drawn = rng.choice(vocabulary, texts * length, p=frequency / frequency.sum())
    places = np.array([np.arange(texts).repeat(length), drawn], np.int32)
    return scipy.sparse.csr_array((np.ones(len(drawn)), tuple(places)), (texts, vocabulary))


def scattered(shape: tuple[int, ...], nonzeros: int) -> Any:
    """Entries at uniform places, which is the worst case for the cache."""
    rng = np.random.default_rng(0)
    coords = tuple(rng.integers(size, size=nonzeros) for size in shape)
    return scipy.sparse.coo_array((1 + rng.random(nonzeros), coords), shape)


def simulated_genes(genes: int, telling: int) -> dict[str, Any]:
    """`data` and `labels` of 60 patients, half of whom have the first `telling` genes raised."""
    rng, ill = np.random.default_rng(11), np.arange(60) < 30
    data = rng.normal(size=(60, 4)) @ rng.normal(size=(4, genes)) + rng.normal(size=(60, genes))
    data[ill, :telling] += 1
    return {"data": data, "labels": ill}
