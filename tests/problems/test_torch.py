"""A user's PyTorch model, against what PyTorch itself computes."""

import numpy as np
import pytest

import stepbench as sb
from stepbench.study.contracts.problem_contract import problem_faults

torch = pytest.importorskip("torch")
nn, cross_entropy = torch.nn, torch.nn.functional.cross_entropy

RNG = np.random.default_rng(0)
DATA = torch.tensor(RNG.normal(size=(23, 4)))
LABELS = DATA[:, :3].argmax(dim=1)


def plain():
    return nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 3))


def regularized():
    return nn.Sequential(nn.Linear(4, 5), nn.BatchNorm1d(5), nn.Dropout(0.5), nn.Linear(5, 3))


def problem_of(model=plain, **options):
    given = {"loss": cross_entropy, "data": DATA, "labels": LABELS, "batch_size": 5}
    return sb.problem("torch", model=model, **given | options)


def module_at(model, x):
    module = model().double()
    module.load_state_dict(
        {name: torch.tensor(a) for (name, _), a in zip(module.named_parameters(), x, strict=True)},
        strict=False,
    )
    return module


def start_of(problem, seed=0):
    return problem.start(np.random.default_rng(seed))


def test_uneven_minibatches_add_up_to_the_mean_over_samples():
    problem = problem_of()
    module = module_at(plain, x := start_of(problem))
    (loss := cross_entropy(module(DATA), LABELS)).backward()
    assert problem.components == 5
    assert problem.objective(x) == pytest.approx(loss.item(), rel=1e-13)
    values = [problem.component_value_and_gradient(x, v)[0] for v in range(5)]
    assert np.mean(values) == pytest.approx(loss.item(), rel=1e-13)
    mean = sum(problem.component_gradient(x, v) for v in range(5)) / 5
    for ours, full, tensor in zip(mean, problem.gradient(x), module.parameters(), strict=True):
        assert ours.shape == tensor.shape
        assert np.allclose([ours, full], tensor.grad.numpy(), rtol=0, atol=1e-14)


def test_adam_in_cyclic_order_is_pytorchs_own_loop():
    problem = problem_of(data=DATA[:20], labels=LABELS[:20], sampler="cyclic")
    module = module_at(plain, x := start_of(problem))
    optimizer = torch.optim.Adam(module.parameters(), lr=0.01)
    for rows in list(torch.arange(20).split(5)) * 25:
        optimizer.zero_grad()
        cross_entropy(module(DATA[rows]), LABELS[rows]).backward()
        optimizer.step()
    run = sb.solve(problem, "adam[step=0.01,epsilon=1e-8]", start=x, iterations=100)
    assert run.rows[-1]["component_gradients"] == 100
    for ours, theirs in zip(run.point, module.parameters(), strict=True):
        assert np.allclose(ours, theirs.detach().numpy(), rtol=0, atol=1e-10)


class Awkward(nn.Module):
    """Noise, a frozen layer, a lazy one, a scalar, an unused parameter and work in place."""

    def __init__(self):
        super().__init__()
        self.frozen, self.last = nn.Linear(4, 6).requires_grad_(False), nn.LazyLinear(3)
        self.scale, self.unused = nn.Parameter(torch.tensor(1.0)), nn.Parameter(torch.ones(2))

    def forward(self, inputs):
        hidden = self.frozen(inputs.mul_(2)) @ torch.eye(6) + torch.randn(len(inputs), 6)
        return self.scale * self.last(nn.functional.dropout(hidden))


@pytest.mark.parametrize("model", [regularized, Awkward])
def test_the_referee_is_a_function_of_the_point(model):
    problem = problem_of(model, holdout=0.2)
    x, state = start_of(problem), torch.get_rng_state()
    first = problem.verdict(x)
    assert problem.verdict(3 * x) != first
    assert problem.verdict(x) == first == problem.changed().verdict(x)
    assert torch.equal(torch.get_rng_state(), state)
    assert list(problem_faults(problem)) == []
    assert ("dropout is off" if model is regularized else "are fixed") in problem.note
    assert sb.solve(problem, "adam", iterations=20).rows[-1]["objective"] < first["objective"]


def test_held_out_samples_are_normalized_by_the_training_statistics():
    train, test = slice(20), slice(20, None)
    options = {"test_data": DATA[test], "test_labels": LABELS[test]}
    problem = problem_of(regularized, data=DATA[train], labels=LABELS[train], **options)
    module = module_at(regularized, x := start_of(problem))
    torch.optim.swa_utils.update_bn(DATA[train].split(5), module)
    outputs, measures = module.eval()(DATA[test]), problem.verdict(x)
    assert torch.allclose(problem.module(x)(DATA[test]), outputs)
    assert measures["test_loss"] == pytest.approx(cross_entropy(outputs, LABELS[test]).item())
    assert measures["accuracy"] == pytest.approx((outputs.argmax(1) == LABELS[test]).numpy().mean())


def test_accuracy_is_for_classes_only():
    def scores(loss, labels):
        problem = problem_of(lambda: nn.Linear(4, 1), loss=loss, labels=labels, holdout=0.4)
        return problem.verdict(sb.Blocks([np.eye(1, 4), np.zeros(1)]))

    assert scores(nn.BCEWithLogitsLoss(), (DATA[:, :1] > 0).float())["accuracy"] == 1
    one_hot, coded = (
        problem_of(labels=labels, holdout=0.4) for labels in (torch.eye(3)[LABELS], LABELS)
    )
    assert one_hot.verdict(x := start_of(coded)) == pytest.approx(coded.verdict(x))
    regression = scores(nn.MSELoss(), DATA[:, :1] + 2)
    assert "accuracy" not in regression
    assert regression["test_loss"] == pytest.approx(4)


def test_the_start_follows_the_seed_and_spares_the_users_module():
    problem, module = problem_of(), plain()
    assert np.array_equal(start_of(problem)[0], start_of(problem)[0])
    assert not np.array_equal(start_of(problem)[0], start_of(problem, 1)[0])
    before = module[0].weight.clone()
    run = sb.solve(problem_of(module), "psgd", iterations=3)
    assert torch.equal(module[0].weight, before)
    assert run.rows[0]["objective"] == pytest.approx(
        cross_entropy(module.double()(DATA), LABELS).item()
    )


def test_code_that_assumes_float32_is_judged_in_float64():
    class Casts(nn.Linear):
        def forward(self, inputs):
            return super().forward(inputs.float()).to(torch.float32)

    weights, x = torch.tensor([1.0, 2, 4]), sb.Blocks([RNG.normal(size=(3, 4)), np.ones(3)])
    cast = problem_of(lambda: Casts(4, 3), loss=lambda out, y: cross_entropy(out, y, weights))
    bare = problem_of(lambda: nn.Linear(4, 3), loss=nn.CrossEntropyLoss(weights))
    assert cast.verdict(x) == bare.verdict(x)


@pytest.mark.parametrize("sampler", ["iid", "reshuffle", "walk", "metropolis"])
def test_float32_follows_float64_under_each_sampler(sampler):
    loss = nn.CrossEntropyLoss(weight=torch.tensor([1.0, 2, 3]))
    problem = problem_of(
        data=DATA.float(), labels=["abc"[k] for k in LABELS], loss=loss, sampler=sampler
    )
    single, double = (
        sb.solve(problem, "saga", iterations=10, dtype=dtype).rows[-1]["objective"]
        for dtype in ("float32", "float64")
    )
    assert single != double
    assert single == pytest.approx(double, rel=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": nn.CrossEntropyLoss(reduction="sum")}, "but it is the sum"),
        ({"loss": nn.CrossEntropyLoss(reduction="none")}, r"one number, the mean, not \(5,\)"),
        ({"loss": lambda out, y: cross_entropy(out, y) + RNG.random()}, "two losses"),
        ({"loss": lambda out, y: (out.argmax(1) != y).double().mean()}, "does not depend"),
        ({"labels": LABELS[1:]}, "22 labels, but data has 23 rows"),
        ({"data": DATA.log()}, "data holds NaN at row 0"),
        ({"model": regularized, "batch_size": 11}, "the last minibatch, of 1"),
        ({"loss": nn.CrossEntropyLoss}, r"write CrossEntropyLoss\(\)"),
        ({"data": torch.utils.data.TensorDataset(DATA)}, "not a TensorDataset"),
        ({"data": DATA.long()}, "given int64 data"),
        (
            {"model": lambda: nn.Embedding(3, 3, max_norm=0.1), "data": LABELS},
            "changes its own parameters",
        ),
        (
            {"model": lambda: nn.Linear(4, 1), "loss": lambda out, y: (out - y).square().mean()},
            "each output with every label",
        ),
        ({"model": nn.Tanh}, "no parameter"),
        ({"model": list}, "must give a torch.nn.Module"),
        ({"test_data": DATA}, "both test_data and test_labels"),
        ({"holdout": 0.001}, "one part empty"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(sb.InputError, match=message):
        problem_of(**options)


def test_a_worker_gives_the_same_numbers_and_a_problem_built_again_is_known():
    first, second = (
        problem_of(lambda: nn.Sequential(nn.Linear(4, 3), nn.Dropout()), loss=nn.CrossEntropyLoss())
        for _ in range(2)
    )
    assert (first.name, first.fingerprint) == (second.name, second.fingerprint)
    assert first.fingerprint != problem_of(batch_size=4).fingerprint
    results = sb.run(first, "adam", seeds=1, iterations=10, settle=0)
    here = sb.solve(second, "adam", iterations=10)
    assert results.runs.objective[0] == here.rows[-1]["objective"]
    assert "In the model, dropout is off." in str(results.table("objective"))
