"""The vocabulary: errors, specs, points, solvers, statuses, backends and digests."""
