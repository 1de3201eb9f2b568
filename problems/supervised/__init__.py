"""Supervised matrix factorization: a low-rank model that also has to predict labels."""

REGISTRY = {
    "smf": "smf:smf",
    "smf-synthetic": "zoo:smf_synthetic",
    "smf-mnist": "zoo:smf_mnist",
    "smf-cancer": "zoo:smf_cancer",
    "smf-simulated-text": "text:smf_simulated_text",
}
