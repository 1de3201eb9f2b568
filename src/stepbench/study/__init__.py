"""Many runs: plans, workers, tuning and the contract checks."""
