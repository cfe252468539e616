"""Share one risk of a false win among all of a campaign's confirmations. Pure.

Screening may be generous, because only a confirmation can keep a candidate, and it takes samples of its own.
"""

CAMPAIGN = 0.01
SCREENING = 0.025
_FLATNESS = 10
"""The first so many confirmations get half of the risk."""


def of_confirmation(number: int) -> float:
    """From 1. However many there are, they add up to less than `CAMPAIGN`."""
    return CAMPAIGN * _FLATNESS / ((number + _FLATNESS - 1) * (number + _FLATNESS))
