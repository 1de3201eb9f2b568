"""A simulated corpus with a rare class, shaped like a set of job postings with some frauds."""

from typing import Any

import numpy as np
import scipy.sparse

from stepbench.core.errors import InputError
from stepbench.core.points import Array
from stepbench.options import Count, Natural, Share
from stepbench.problems.inputs import check_size
from stepbench.problems.instances import instance_of
from stepbench.problems.supervised.classifier import SMF
from stepbench.problems.supervised.smf import Folds, Xi, smf

_TOPICS = 30
_TELLING_TOPICS = 3
_WORDS_PER_DOCUMENT = 100


def simulate_corpus(
    documents: int, words: int, covariates: int, positives: float = 0.05, seed: int = 0
) -> tuple[Array, Array, Array]:
    """Sparse word counts, labels and binary covariates, from a topic model with Zipf's law.

    The positives are the documents with the highest risk, which is the sum of their share of
    three minor topics, of an effect of the covariates, and of logistic noise.
    """
    check_size("the corpus", max(documents, words), max(_WORDS_PER_DOCUMENT, covariates))
    rng = np.random.default_rng(seed)
    zipf = 1 / np.arange(1, words + 1)
    vocabularies = rng.dirichlet(0.2 * words * zipf / zipf.sum(), _TOPICS)
    mixtures = rng.dirichlet(np.linspace(0.05, 0.3, _TOPICS), documents)
    lengths = rng.multinomial(_WORDS_PER_DOCUMENT, mixtures).T
    rows = np.concatenate([np.repeat(np.arange(documents), length) for length in lengths])
    columns = np.concatenate(
        [rng.choice(words, n.sum(), p=p) for n, p in zip(lengths, vocabularies, strict=True)]
    )
    counts = scipy.sparse.csr_array((np.ones(len(rows)), (rows, columns)), (documents, words))
    flags = 1.0 * (rng.random((documents, covariates)) < 0.2)
    effects = rng.normal(size=covariates) * 2 / max(covariates, 1) ** 0.5
    risk = 40 * mixtures[:, :_TELLING_TOPICS].sum(axis=1) + flags @ effects
    risk += rng.logistic(size=documents)
    return counts, (risk > np.quantile(risk, 1 - positives)).astype(np.int64), flags


def smf_simulated_text(
    documents: Count = 2000,
    words: Count = 500,
    covariates: Natural = 8,
    positives: Share = 0.05,
    rank: Count = 10,
    xi: Xi = 0.01,
    folds: Folds = None,
    data_seed: Natural = 0,
    **settings: Any,
) -> SMF:
    """SMF of simulated sparse word counts, with covariates and 5% positives. Options as for smf.

    Minimize sum_i loss(y_i, logits_i) + xi |X - W H|^2 + ridge (|C|^2 + |Gamma|^2), as `smf`
    defines it.
    """
    if positives == 1:
        raise InputError("positives=1 leaves one class only")
    counts, labels, flags = simulate_corpus(documents, words, covariates, positives, data_seed)
    return instance_of(
        smf,
        settings,
        data=counts,
        labels=labels,
        covariates=flags if covariates else None,
        rank=rank,
        xi=xi,
        scale="rms",
        folds=folds,
        data_seed=data_seed,
    )
