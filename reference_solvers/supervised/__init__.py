"""Methods for supervised matrix factorization alone. The block methods apply to it too."""

REGISTRY = {
    "lpgd": "lpgd:lpgd",
    "lpgd-bb": "lpgd_bb:lpgd_bb",
    "lpgd-warm": "lpgd:lpgd_warm",
    "neural": "neural:neural",
    "sklearn-logistic": "outside_baselines:logistic",
    "sklearn-pca-logistic": "outside_baselines:pca_logistic",
    "sklearn-nmf-logistic": "outside_baselines:nmf_logistic",
}
