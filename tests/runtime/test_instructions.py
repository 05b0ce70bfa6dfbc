"""Instructions against NumPy, on every pattern that their tables hold."""

import numpy as np
import pytest
from numba.core.errors import TypingError

from boostlib.runtime.compilation import kernel
from boostlib.runtime.instructions import pack_below, pack_sixteen
from boostlib.runtime.pointers import address_with
from boostlib.runtime.structs import Struct
from boostlib.runtime.threads import Team, Threads

PATTERNS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)


def test_sixteen_items_keep_their_order_on_both_sides_even_in_place():
    pack = kernel(lambda items, sides, right: pack_sixteen(items, sides, items, right))
    for sides in np.hstack([PATTERNS, PATTERNS[::-1, ::-1]]).astype(np.uint32):
        items, right = np.arange(100, 116, dtype=np.uint32), np.empty(16, np.uint32)
        expected = [*items[sides == 0], *items[sides == 1]]
        count = pack(items, sides, right)
        assert [*items[: 16 - count], *right[:count]] == expected


@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_the_items_below_a_bound_keep_their_order(sign):
    pack = kernel(lambda items, keys, sign, out: pack_below(items, keys, sign, 0.5, out))
    items, out = np.arange(8.0), np.empty(8)
    for keys in PATTERNS.astype(float):
        assert out[: pack(items, keys, sign, out)].tolist() == items[sign * keys < sign * 0.5].tolist()


class Scaler(Struct):
    team: Team

    @kernel
    def run(self, values, factor, out):
        self.team.run(address_with(self._scale, (values, factor, out)), np.inf)

    def _scale(self, thread, values, factor, out):
        for i in self.team.share(thread, len(values)):
            out[i] += factor * values[i]


def test_a_teams_threads_get_the_arguments_of_a_kernel():
    scaler, values, out = Scaler(), np.arange(1001.0), np.zeros(1001)
    with Threads(2) as threads:
        scaler.team = threads.team(1e9)
        threads.wake(scaler.team)
        scaler.run(values, 3.0, out)
    assert scaler.team.size == 2
    assert np.array_equal(out, 3 * values)


def test_a_field_of_a_record_is_not_read_by_its_name():
    with pytest.raises(TypingError, match="fields are attributes"):
        kernel(lambda nodes: nodes[0]["left"])(np.zeros(1, [("left", "i8")]))
