"""Follow cases across commits: the asv suite, the measurements behind `compare`, and `init`."""
