"""Full-range reliability from a slice that was selected on its own mean scores (our method)."""

from bayesirr.models.selected.cut import Selected

__all__ = ["Selected"]
