import numpy as np
import scipy.sparse

from stepbench.catalog.trials import prepare
from stepbench.gate.identity import Identity, differences, identify
from stepbench.problems.factorization.cp import cp


def test_a_sparse_tensor_is_known_by_its_entries_and_never_made_dense():
    def identity(last):
        coords = np.array([[0, 5], [1, 6], [2, 7], [3, last]])
        data = scipy.sparse.coo_array(([1.0, 2.0], tuple(coords)), (10_000,) * 4)
        trial = prepare(cp(data, 1), "mu")
        return Identity(*identify(trial))

    assert differences(identity(8), identity(8)) == []
    assert "its data" in differences(identity(8), identity(9))
