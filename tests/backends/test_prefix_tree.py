import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from prefladder.models.backends.prefix_tree import Walk

TOKEN = st.integers(0, 2)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(st.tuples(st.lists(TOKEN, min_size=1, max_size=9), st.lists(TOKEN, max_size=5)), max_size=12),
    st.integers(1, 12),
    st.integers(1, 60),
    st.booleans(),
)
def test_each_end_sees_exactly_its_prompt_and_its_reply_so_far(asked, size, capacity, in_order):
    asked = sorted(asked) if in_order else asked
    prompts = [np.array(prompt, np.int32) for prompt, _ in asked]
    walk = Walk(prompts, size, [len(reply) for _, reply in asked], capacity)
    longest = max((len(prompt + reply) for prompt, reply in asked), default=0)
    memory, seen = {}, [[] for _ in asked]
    for step in walk:
        assert len(step.tokens) <= size
        assert step.visible.shape[1] <= max(capacity, longest)
        memory |= zip(step.slots, zip(step.positions, step.tokens, strict=True), strict=True)
        for number, row in step.ends:
            seen[number].append(sorted(memory[slot] for slot in np.flatnonzero(step.visible[row])))
            for token in asked[number][1][len(seen[number]) - 1 :][:1]:
                walk.extend(number, token)
    assert seen == [
        [list(enumerate(prompt + reply[:length])) for length in range(len(reply) + 1)]
        for prompt, reply in asked
    ]


def test_slots_are_used_again_however_large_the_tree():
    prompts = [np.array([1, 2, first, 3, second, 4], np.int32) for first in range(30) for second in range(30)]
    assert max(step.visible.shape[1] for step in Walk(prompts, 20)) <= 20 + 6
