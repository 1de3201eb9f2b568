"""Finite sums and streams, with the samplers and graphs that order their components."""

REGISTRY = {
    "logistic": "logistic_data:logistic",
    "logistic-synthetic": "logistic_zoo:logistic_synthetic",
    "logistic-mnist": "logistic_zoo:logistic_mnist",
    "logistic-graph": "logistic_zoo:logistic_graph",
    "tail": "tail:tail",
    "tail-bowl": "tail:tail_bowl",
    "nmf-graph": "dictionary_zoo:nmf_graph",
    "cp-stream": "dictionary_zoo:cp_stream",
}
