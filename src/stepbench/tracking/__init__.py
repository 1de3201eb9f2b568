"""Cases that are followed across commits."""

from stepbench.tracking.case import Case

__all__ = ["Case"]
