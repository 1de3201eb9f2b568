"""SMF written out with dense matrices, as the papers state it. Samples are columns."""

import numpy as np
from scipy.special import logsumexp, softmax

import stepbench as sb
from stepbench.core.points import Blocks


class Dense:
    def __init__(self, model="w", k=1, n=14, p=9, rank=3, xi=0.7, ridge=0.3, seed=0, **options):
        rng = np.random.default_rng(seed)
        self.X = rng.normal(size=(p, rank)) @ rng.normal(size=(rank, n)) + rng.normal(size=(p, n))
        self.y = rng.permutation(n) % (k + 1)
        self.Xa = np.vstack([np.ones(n), rng.normal(size=(2, n))])
        self.model, self.rank, self.xi, self.ridge = model, rank, xi, ridge
        self.alpha = 0.25 if k == 1 else 0.5
        shapes = [(p, rank), (rank, n), (rank, k), (3, k)]
        self.x = Blocks([rng.normal(size=shape) / 2 for shape in shapes])
        self.options = {"rank": rank, "xi": xi, "ridge": ridge, "model": model} | options

    def problem(self, form=np.asarray):
        given = {"data": form(self.X.T), "labels": self.y, "covariates": self.Xa[1:].T}
        return sb.problem("smf", **given, **self.options)

    def lift(self, x):
        W, H, beta, Gamma = x
        return (W @ beta if self.model == "w" else beta.T @ H), W @ H, Gamma

    def logits(self, C, Gamma):
        A = (C.T @ self.X if self.model == "w" else C) + Gamma.T @ self.Xa
        return np.vstack([np.zeros(len(self.y)), A])

    def errors(self, C, Gamma):
        A = self.logits(C, Gamma)
        return (softmax(A, axis=0) - np.eye(len(A))[:, self.y])[1:]

    def objective(self, x):
        C, B, Gamma = self.lift(x)
        A = self.logits(C, Gamma)
        loss = np.sum(logsumexp(A, axis=0) - A[self.y, np.arange(len(self.y))])
        penalty = np.sum(C**2) + np.sum(Gamma**2)
        return loss + self.xi * np.sum((self.X - B) ** 2) + self.ridge * penalty


def squared_norm(matrix):
    return np.linalg.norm(matrix, 2) ** 2
