"""Methods for logistic regression with an l1 penalty, which work on the data's columns."""

REGISTRY = {
    "prox-newton": "prox_newton:prox_newton",
    "liblinear": "outside_liblinear:liblinear",
    "skglm": "outside_skglm:skglm",
}
