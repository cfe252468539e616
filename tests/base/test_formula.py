import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavesmith.tools.base import formula
from wavesmith.tools.base.errors import WavesmithError

LEAVES = st.sampled_from([("n", 7.0), ("2", 2.0), ("0.5", 0.5)])
SIGNS = {"+": float.__add__, "-": float.__sub__, "*": float.__mul__, "<": lambda a, b: float(a < b)}


def joined(left, sign, right):
    return f"({left[0]} {sign} {right[0]})", SIGNS[sign](left[1], right[1])


@given(st.recursive(LEAVES, lambda inner: st.builds(joined, inner, st.sampled_from(list(SIGNS)), inner), max_leaves=10))
def test_arithmetic(case):
    assert math.isclose(formula.evaluate(case[0], {"n": 7}), case[1])


@pytest.mark.parametrize(
    "text", ["__import__('os')", "n.real", "[1]", "'a'", "lambda: 1", "9**9**9", "1/0", "m", "min(n, key=n)", "(" * 400]
)
def test_what_is_no_arithmetic_is_refused(text):
    with pytest.raises(WavesmithError, match="formula"):
        formula.evaluate(text, {"n": 7})
