"""Factorizations of real data. Each also takes the options of `nmf`, `cp` or `smf`."""

from dataclasses import replace
from typing import Any

import numpy as np

from stepbench.options import Count
from stepbench.problems.factorization.cp import cp
from stepbench.problems.factorization.nmf import nmf
from stepbench.problems.instances import instance_of
from stepbench.problems.real import datasets
from stepbench.problems.supervised.smf import Folds, smf
from stepbench.protocols.problem import Names, Problem


def nmf_faces(rank: Count = 25, **settings: Any) -> Problem:
    """NMF of the real ORL faces: 400 photographs of 112 x 92 pixels. Options as for nmf.

    Minimize the loss of `nmf`. The faces are by AT&T Laboratories Cambridge.
    """
    problem = instance_of(nmf, settings, data=datasets.faces(), rank=rank)
    return replace(problem, image_shape=datasets.FACE_SHAPE)


def nmf_reuters(rank: Count = 20, **settings: Any) -> Problem:
    """NMF of real sparse counts of 4,258 words in 395 Reuters stories. Options as for nmf.

    Minimize the loss of `nmf`; `loss=kl` is the usual one for counts.
    """
    counts, titles, words = datasets.reuters()
    return instance_of(nmf, settings, data=counts, rank=rank).changed(names=Names(titles, words))


def nmf_leukemia(rank: Count = 3, **settings: Any) -> Problem:
    """NMF of the real ALL/AML leukemia data: 38 samples x 5,000 genes. Options as for nmf.

    Minimize the loss of `nmf`. The data is by Golub et al. (1999) and Brunet et al. (2004).
    """
    genes, _, names = _leukemia()
    return instance_of(nmf, settings, data=genes, rank=rank).changed(names=names)


def smf_leukemia(rank: Count = 2, folds: Folds = None, **settings: Any) -> Problem:
    """SMF of the real leukemia data, standardized, to tell ALL from AML. Options as for smf.

    Minimize the objective of `smf`, on the data of `nmf-leukemia`.
    """
    genes, labels, names = _leukemia()
    return instance_of(
        smf, settings, data=genes, labels=labels, rank=rank, scale="standard", folds=folds
    ).changed(names=names)


def _leukemia() -> tuple[Any, Any, Names]:
    genes = datasets.leukemia()
    labels = genes.pop("diagnosis")
    return genes.to_numpy(), labels.to_numpy(str), Names(*map(list, genes.axes))


def cp_indian_pines(rank: Count = 16, **settings: Any) -> Problem:
    """CP of the real hyperspectral image Indian Pines: 145 x 145 x 200. Options as for cp.

    Minimize the loss of `cp`. The image is by Baumgardner, Biehl and Landgrebe (2015).
    """
    return instance_of(cp, settings, data=datasets.indian_pines(), rank=rank)


def cp_kinetic(rank: Count = 4, **settings: Any) -> Problem:
    """CP of real fluorescence kinetics with true gaps: 64 x 12 x 10 x 60. Options as for cp.

    Minimize the loss of `cp` on the observed entries. The data is by Nikolajsen et al. (2003).
    """
    tensor, observed = datasets.kinetic()
    # As part of the data, the gaps stay gaps under a `mask` of the user's.
    return instance_of(cp, settings, data=np.ma.array(tensor, mask=~observed), rank=rank)
