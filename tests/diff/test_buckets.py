"""How keys are cut into ranges and stripes."""

from hypothesis import given
from hypothesis import strategies as st

from tieout.diff import buckets
from tieout.model.scope import InBuckets, KeyRange, RangeSlice, Stripe


@given(
    st.sets(st.integers(-(2**63), 2**63 - 1), min_size=1), st.sets(st.integers(-(2**63), 2**63 - 1)), st.integers(1, 9)
)
def test_every_key_is_in_one_range_and_one_stripe(keys, bounds, parts):
    ranges = buckets.split(KeyRange("id"), sorted(bounds), parts)
    stripes = buckets.stripes((min(keys), max(keys)), sorted(bounds), len(keys), 128)
    for key in keys:
        assert sum((r.low is None or r.low <= key) and (r.high is None or key < r.high) for r in ranges) == 1
        assert sum(stripe.low <= key <= stripe.high for stripe in stripes) == 1


def test_only_fetches_of_neighbouring_stripes_with_few_rows_become_one():
    def fetch(rows, *lows):
        return buckets.Fetch(InBuckets(RangeSlice(tuple(Stripe(low, low + 9, 5) for low in lows)), lows), rows, rows)

    found = buckets.gathered([fetch(3, 0), fetch(4, 10), fetch(1, 30), fetch(9, 40)], 8)
    assert found == [fetch(7, 0, 10), fetch(1, 30), fetch(9, 40)]
