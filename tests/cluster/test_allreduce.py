"""Every shard gets the fold of all values, in the order of the ranks."""

import math
import operator
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from types import SimpleNamespace

import pytest

from boostlib.cluster.shards import allreduce


@pytest.mark.parametrize("size", [*range(1, 10), 13, 32])
def test_all_get_the_values_in_order_after_few_messages(size):
    queues = [[SimpleQueue() for _ in range(size)] for _ in range(size)]
    sent = [0] * size

    def shard(rank):
        def send(to, value):
            sent[rank] += 1
            queues[to][rank].put(value)

        link = SimpleNamespace(
            rank=rank, size=size, send=send, receive=lambda i: queues[rank][i].get(timeout=60)
        )
        return [allreduce(link, [(turn, rank)], operator.add) for turn in range(2)]

    with ThreadPoolExecutor(size) as pool:
        results = list(pool.map(shard, range(size)))
    assert results == [[[(turn, rank) for rank in range(size)] for turn in range(2)]] * size
    assert max(sent) == 2 * math.ceil(math.log2(size))
