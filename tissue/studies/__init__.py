"""Many runs of one scenario: sweeps over its parameters, and fits of them."""

from tissue.studies.fitting import Fit, fit
from tissue.studies.plan import Between
from tissue.studies.pools import Workers
from tissue.studies.result import Sweep
from tissue.studies.sweeping import sweep

__all__ = ["Between", "Fit", "Sweep", "Workers", "fit", "sweep"]
