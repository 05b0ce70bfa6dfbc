"""Drawing the features that a tree, a level and a node may split on."""

from boostlib.arrays import Array
from boostlib.runtime import loops
from boostlib.runtime.instructions import random_uniform
from boostlib.runtime.loops import has_bit, list_bits, set_bit, words_for
from boostlib.runtime.methods import inline
from boostlib.runtime.structs import Struct
from boostlib.runtime.views import aligned
from boostlib.trees.nodes import GrowingTree

# The rows of `sets`. Those from NODES on belong to the batch's nodes, and BATCH is their union.
TREE, LEVEL, BATCH, PATH, ALLOWED, NODES = range(6)


class FeatureSampler(Struct):
    """Draws the tree's features, then each level's from the tree's, and each node's from its level's."""

    tree: GrowingTree
    per_tree: int
    per_level: int
    per_node: int
    has_own: bool  # nodes differ in their features
    allows_all: bool  # for now, every node may use all the tree's features
    sets: Array  # a row of bits for each set
    pool: Array

    def __init__(self, tree: GrowingTree, features: int, counts: tuple[int, int, int]) -> None:
        self.tree = tree
        self.per_tree = min(counts[0], features)
        self.per_level = min(counts[1], self.per_tree)
        self.per_node = min(counts[2], self.per_level)
        self.has_own = self.per_node < self.per_level or len(tree.constraints.groups) > 0
        self.sets = aligned(NODES + len(tree.nodes) * self.has_own, words_for(features))
        self.sets[:NODES] = -1
        self.pool = aligned(features)

    def draw(self) -> None:
        """Draw the features of the batch's level and nodes, and at the root those of the tree."""
        tree, d = self.tree, len(self.pool)
        self.allows_all = False
        if self.per_node == d and not self.has_own:
            return
        if tree.first == 0:
            for feature in range(d):
                self.pool[feature] = feature
            self._draw(self.pool, self.per_tree, self.sets[TREE])
        self._draw(list_bits(self.sets[TREE], 0, d, self.pool), self.per_level, self.sets[LEVEL])
        pool, union = list_bits(self.sets[LEVEL], 0, d, self.pool), self.sets[BATCH]
        for word in range(len(union)):
            union[word] = 0 if self.has_own else self.sets[LEVEL, word]
        if self.has_own:
            for n in tree.batch():
                own = self.of_node(n)
                self._draw(pool, self.per_node, own)
                if n > 0 and len(tree.constraints.groups):
                    self._keep_to_groups(n, own)
                for word in range(len(union) if tree.nodes[n].open else 0):
                    union[word] |= own[word]

    def _draw(self, pool: Array, size: int, drawn: Array) -> None:
        """Set the bits in `drawn` of `size` distinct members of `pool`, chosen by a partial shuffle."""
        queue = self.tree.queue
        loops.clear(drawn)
        for i in range(size):
            if size < len(pool):
                uniform = random_uniform(queue.next_double, queue.generators[self.tree.index])
                j = i + int(uniform * (len(pool) - i))
                pool[i], pool[j] = pool[j], pool[i]
            set_bit(drawn, pool[i])

    def _keep_to_groups(self, n: int, own: Array) -> None:
        """Restrict `own` to the features on the path to node n, and those of the groups that hold the whole path."""
        nodes, groups = self.tree.nodes, self.tree.constraints.groups
        path, allowed = self.sets[PATH], self.sets[ALLOWED]
        loops.clear(path)
        while n > 0:
            n = nodes[n].parent
            set_bit(path, nodes[n].feature)
        loops.copy(path, allowed)
        for group in range(len(groups)):
            outside = 0
            for word in range(len(path)):
                outside |= path[word] & ~groups[group, word]
            for word in range(0 if outside else len(path)):
                allowed[word] |= groups[group, word]
        for word in range(len(own)):
            own[word] &= allowed[word]

    @inline
    def of_tree(self) -> Array:
        return self.sets[TREE]

    @inline
    def of_batch(self) -> Array:
        return self.sets[TREE if self.allows_all else BATCH]

    @inline
    def of_node(self, n: int) -> Array:
        return (
            self.sets[NODES + n - self.tree.first]
            if self.has_own and not self.allows_all
            else self.of_batch()
        )

    @inline
    def allows(self, n: int, feature: int) -> bool:
        return self.tree.nodes[n].open and has_bit(self.of_node(n), feature)
