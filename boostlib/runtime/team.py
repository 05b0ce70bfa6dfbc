"""Sharing out a step from inside a kernel, in well under a microsecond.

The thread that runs the kernel leads. It posts a share of the step for each helper, does its own, and then takes
back every share that no helper has begun. So it never waits for a helper that is asleep or has lost its core.
"""

from boostlib.arrays import Array
from boostlib.runtime.compilation import kernel
from boostlib.runtime.instructions import load_acquire, pause, store_release, swap_if, yield_core
from boostlib.runtime.methods import inline
from boostlib.runtime.steps import call
from boostlib.runtime.structs import Struct
from boostlib.runtime.views import aligned

STATE, CODE, STRUCT = 0, 1, 2  # the words of a mailbox
IDLE, POSTED, TAKEN = 0, 1, 2
WORKING, DISMISSED, RETIRED = 0, 1, 2  # the words of the leader's own

WORTH_POSTING = 1500  # steps of work, each about a nanosecond
SPINS = 500  # a thread that has waited this long, some microseconds, offers its core to others
PATIENCE = 10_000  # and a helper goes back to sleep after some milliseconds without work
STRETCHES = 16  # for each share. A table sorted by some column would give whole nodes to a single stretch.


class Team(Struct):
    size: int
    mailboxes: Array

    def __init__(self, size: int) -> None:
        self.size = size
        self.mailboxes = aligned(size, 16)
        self._orders = self.mailboxes[0].data

    @property
    def is_complete(self) -> bool:
        """Whether no helper has left since they were called."""
        return not self._orders[RETIRED]

    def dismiss(self) -> None:
        self._orders[DISMISSED] = 1

    def recall(self) -> None:
        self._orders[DISMISSED] = self._orders[RETIRED] = 0

    def share(self, step: tuple[int, int], work: float) -> None:
        """Run step(0) to step(size − 1), side by side if `work` is enough, and return when all have finished."""
        code, struct = step
        if self.size == 1 or work < WORTH_POSTING:
            for share in range(self.size):
                call(code, struct, share)
            return
        store_release(self.mailboxes[0], WORKING, 1)
        for share in range(1, self.size):
            mailbox = self.mailboxes[share]
            mailbox[CODE] = code
            mailbox[STRUCT] = struct
            store_release(mailbox, STATE, POSTED)
        call(code, struct, 0)
        for share in range(1, self.size):
            self._take(share)
        for share in range(1, self.size):
            waited = 0
            while load_acquire(self.mailboxes[share], STATE) != IDLE:
                waited = self._wait(waited)
        store_release(self.mailboxes[0], WORKING, 0)

    @inline
    def stretches(self, share: int) -> range:
        """The stretches of rows that a share owns, for the whole fit."""
        return range(share, STRETCHES * self.size, self.size)

    @inline
    def rows(self, stretch: int, n: int) -> range:
        count = STRETCHES * self.size
        return range(n * stretch // count, n * (stretch + 1) // count)

    @kernel
    def serve(self, share: int) -> None:
        """Be a helper, until dismissed or left without work."""
        leader, waited = self.mailboxes[0], 0
        while True:
            waited = 0 if self._take(share) else self._wait(waited)
            if waited > SPINS:
                if load_acquire(leader, DISMISSED):
                    return
                if waited > PATIENCE and not load_acquire(leader, WORKING):
                    store_release(leader, RETIRED, 1)
                    return

    @inline
    def _take(self, share: int) -> bool:
        mailbox = self.mailboxes[share]
        if load_acquire(mailbox, STATE) != POSTED or not swap_if(mailbox, STATE, POSTED, TAKEN):
            return False
        call(mailbox[CODE], mailbox[STRUCT], share)
        store_release(mailbox, STATE, IDLE)
        return True

    @inline
    def _wait(self, waited: int) -> int:
        if waited < SPINS:
            pause()
        else:
            yield_core()
        return waited + 1
