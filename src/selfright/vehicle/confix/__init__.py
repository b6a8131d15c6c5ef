"""ConFix (Han et al.): a predictor of stable flight spots instability, and guides a search for other parameters."""

from selfright.vehicle.confix.predictor import ConFix

__all__ = ["ConFix"]
