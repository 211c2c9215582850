"""Models from elsewhere: predicted values, simulations, and the fits of other libraries."""

from lackfit.adapters.adoption import adopt
from lackfit.adapters.simulations import Simulations, from_simulations
from lackfit.adapters.values import Values, from_values

__all__ = ["Simulations", "Values", "adopt", "from_simulations", "from_values"]
