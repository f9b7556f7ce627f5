"""How keys are cut into ranges and stripes."""

from hypothesis import given
from hypothesis import strategies as st

from tieout.diff import buckets
from tieout.model.scope import KeyRange


@given(
    st.sets(st.integers(-(2**63), 2**63 - 1), min_size=1), st.sets(st.integers(-(2**63), 2**63 - 1)), st.integers(1, 9)
)
def test_every_key_is_in_one_range_and_one_stripe(keys, bounds, parts):
    ranges = buckets.split(KeyRange("id"), sorted(bounds), parts)
    stripes = buckets.stripes((min(keys), max(keys)), sorted(bounds), len(keys), 128)
    for key in keys:
        assert sum((r.low is None or r.low <= key) and (r.high is None or key < r.high) for r in ranges) == 1
        assert sum(stripe.low <= key <= stripe.high for stripe in stripes) == 1
