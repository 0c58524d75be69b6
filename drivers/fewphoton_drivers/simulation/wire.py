"""Replies on their way from an emulated device, and what can happen to them."""

from collections import deque

from fewphoton_drivers.simulation.bench import OpticalBench, Side

LATE_S = 8.0


class Wire:
    def __init__(self, bench: OpticalBench, side: Side) -> None:
        self._bench, self._side = bench, side
        self._queue: deque[tuple[float, bytes]] = deque()
        self._previous = b""

    def put(self, reply: bytes, duration_s: float, *, losable: bool = True) -> None:
        """Replies keep their order, and each takes this long to arrive."""
        bench, replies = self._bench, [reply]
        if losable and bench.strikes("lost", self._side):
            replies = []
        elif bench.strikes("garbled", self._side):
            replies = [self.garbled(reply)]
        elif self._previous and bench.strikes("stale", self._side):
            replies = [self._previous, reply]
        elif bench.strikes("late", self._side):
            duration_s += LATE_S * bench.rng.random()
        self._previous = reply
        for each in replies:
            self._queue.append((max(bench.clock.now_s(), self._queue[-1][0] if self._queue else 0) + duration_s, each))

    def garbled(self, message: bytes) -> bytes:
        """With one bit flipped among the first bytes, or one of them dropped."""
        rng, changed = self._bench.rng, bytearray(message)
        place = rng.integers(min(len(message), 40))
        if rng.random() < 0.3:
            del changed[place]
        else:
            changed[place] ^= 1 << rng.integers(7)
        return bytes(changed)

    def wait(self, timeout_s: float) -> None:
        """Until the next reply arrives, or the time is up."""
        clock = self._bench.clock
        clock.sleep(min(timeout_s, self._queue[0][0] - clock.now_s() + 1e-9) if self._queue else timeout_s)

    def take(self) -> bytes | None:
        """The next reply, if it has arrived."""
        return self._queue.popleft()[1] if self._queue and self._queue[0][0] <= self._bench.clock.now_s() else None

    def discard_arrived(self) -> None:
        while self.take() is not None:
            pass
