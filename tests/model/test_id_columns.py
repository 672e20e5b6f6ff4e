"""Ids that are packed into integers are counted, sorted and found as their text would be."""

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from manilock.model.id_columns import count_distinct, find_ids, numbered_order


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.data(), st.sampled_from(["01", "019_Ez", "0é~"]), st.sampled_from([1, 3, 12, 70]))
def test_packed_ids_agree_with_their_text(data, alphabet, length):
    texts = st.lists(st.text(alphabet, min_size=length, max_size=length), max_size=8)
    ids = list(dict.fromkeys(data.draw(texts)))
    names = data.draw(texts) + ids[::-2]
    column = pa.chunked_array([pa.array(["", *ids[:2]])[1:], [], ids[2:]], pa.string())
    name_column = pa.array(names, pa.string())

    assert count_distinct(name_column) == len(set(names))
    assert find_ids(name_column, column).tolist() == [
        ids.index(name) if name in ids else -1 for name in names
    ]
    if (order := numbered_order(name_column)) is not None:
        assert [names[index] for index in order] == sorted(set(names))


def test_the_ids_of_asvspoof_are_packed():
    ids = pa.array(["E_9999999999", "D_0000000001", "E_0000000000"])
    assert numbered_order(ids).tolist() == [1, 2, 0]
