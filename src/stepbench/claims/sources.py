"""The talks and papers that the claims come from."""

FIRST_ORDER_TITLE = "How to improve first-order optimization methods"
SMF_TITLE = "Exponentially convergent algorithms for supervised matrix factorization"
FIRST_ORDER_TALK = "The talk of May 2024"
SMF_TALK = "The SIAM MDS talk"
LPGD = (
    'Lee, Lyu and Yao, "Exponentially Convergent Algorithms for Supervised Matrix Factorization", '
    "NeurIPS 2023"
)
LANDSCAPE = (
    'Lee, Lyu and Yao, "Supervised Matrix Factorization: Local Landscape Analysis and '
    'Applications", ICML 2024'
)
RADIUS = (
    'Lyu and Li, "Block majorization-minimization with diminishing radius for constrained '
    'nonconvex optimization"'
)
INEXACT_RGD = (
    'Li, Balzano, Needell and Lyu, "Convergence and Complexity Guarantee for Inexact First-order '
    'Riemannian Optimization Algorithms", ICML 2024'
)
RMISO = (
    'Powell and Lyu, "Stochastic optimization with arbitrary recurrent data sampling", ICML 2024'
)

RADIUS_CODE = "[the authors' code](https://github.com/HanbaekLyu/BMM-DR)"
RMISO_CODE = "[the authors' code](https://github.com/wgraysonp/RMISO)"
SMF_CODE = "[the authors' code](https://github.com/ljw9510/SMF)"
