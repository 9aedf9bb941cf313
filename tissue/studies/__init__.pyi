from .fitting import Fit as Fit
from .plan import Between as Between
from .pools import Workers as Workers
from .result import Sweep as Sweep
