"""The asv suite. Folders here without an `__init__.py` hold scripts, which asv does not import."""

import os

# numba's disk cache outlives an install, and would let one commit run another's kernels.
if "ASV_ENV_DIR" in os.environ and "ASV_COMMIT" in os.environ:
    os.environ["NUMBA_CACHE_DIR"] = "{ASV_ENV_DIR}/numba/{ASV_COMMIT}".format_map(os.environ)
