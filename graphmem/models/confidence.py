"""A confidence sequence: an interval that holds however often it is looked at."""

import math

# The sequence is narrowest at about eight times this much information: 400 episodes split evenly.
_MIXTURE = 12


def radius(variance: float, information: float, alpha: float) -> float:
    """The half-width for a difference of two means, by Robbins' normal mixture boundary.

    `information` is n·m/(n + m) for arms with n and m ratings. `alpha` is the chance that it is ever wrong.
    """
    padded = information + _MIXTURE
    return math.sqrt(variance * padded * math.log(padded / _MIXTURE / alpha**2)) / information
