"""Smooth functions of one vector, free or on a convex set."""

REGISTRY = {
    "function": "function:function",
    "s2mpj": "s2mpj:s2mpj",
    "box-quadratic": "planted:box_quadratic",
    "ball-quadratic": "planted:ball_quadratic",
    "simplex-quadratic": "planted:simplex_quadratic",
    "least-squares": "least_squares:least_squares",
    "rosenbrock": "landscapes:rosenbrock",
    "quartic": "landscapes:quartic",
    "plateau": "landscapes:plateau",
    "saddle": "landscapes:saddle",
}
