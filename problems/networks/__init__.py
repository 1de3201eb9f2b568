"""Neural networks, as finite sums of minibatches."""

REGISTRY = {
    "torch": "torch_input:torch_problem",
    "mlp-mnist": "zoo:mlp_mnist",
    "orthogonal-mnist": "zoo:orthogonal_mnist",
}
