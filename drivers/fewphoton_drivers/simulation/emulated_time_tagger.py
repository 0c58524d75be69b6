"""A Time Tagger 20 as Swabian's module shows it. Tests hold every public name here to the real package's.

The detector is on input 1, the mirrors' trigger on 2 and the scanner's markers on 3.
"""

from collections.abc import Callable
from itertools import count
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from fewphoton_drivers.simulation.bench import Floats, OpticalBench
from fewphoton_drivers.simulation.stopwatch import Stopwatch

DETECTOR, TRIGGER, MARKER, INPUTS = 1, 2, 3, 8
CHANNEL_UNUSED = -134217728
LEVELS_V = (0.0, 2.5)
SERIAL = "EMULATED01"
TAGS_PER_S = 8e6
LATENCY_S = 1e-3


class TimeTagger:
    def __init__(self, bench: OpticalBench) -> None:
        self._bench, self._is_open, self._numbers = bench, False, count(1000)
        self._virtual: WeakValueDictionary[int, _VirtualChannel] = WeakValueDictionary()
        self._counters: WeakValueDictionary[int, GatedCounter] = WeakValueDictionary()
        self._levels_v: dict[int, float] = {}
        self._block_s, self._overflows = 0.02, 0

    def reset(self) -> None:
        self._request()
        self._levels_v, self._block_s = {}, 0.02

    def getModel(self) -> str:
        return "Time Tagger 20 (emulated)"

    def getSerial(self) -> str:
        return SERIAL

    def getTriggerLevelRange(self, channel: int) -> list[float]:
        self._request(channel)
        return list(LEVELS_V)

    def setTriggerLevel(self, channel: int, voltage: float) -> None:
        self._request(channel)
        if not LEVELS_V[0] <= voltage <= LEVELS_V[1]:
            raise ValueError("Trigger level out of range")
        self._levels_v[channel] = voltage

    def getInvertedChannel(self, channel: int) -> int:
        return -channel if 1 <= abs(channel) <= INPUTS else CHANNEL_UNUSED

    def setStreamBlockSize(self, max_events: int, max_latency: int) -> None:
        self._request()
        if not (4096 <= max_events <= 32 * 2**20 and 1 <= max_latency <= 10_000):
            raise ValueError("Block size out of range")
        self._block_s = max_latency / 1000

    def getOverflowsAndClear(self) -> int:
        overflows, self._overflows = self._overflows, 0
        return overflows

    def sync(self, timeout: int = -1) -> bool:
        """Counters begin at their first one, and hold only what came before their last."""
        if not self._is_open or self._bench.is_unplugged("counter") or self._bench.strikes("lost"):
            if timeout < 0:
                raise TimeoutError("the real library would wait for ever")
            self._bench.clock.sleep(timeout / 1000)
            return False
        for counter in list(self._counters.values()):
            counter._catch_up()
        self._bench.clock.sleep(LATENCY_S + self._block_s)
        return True

    def _request(self, channel: int = 1) -> None:
        if not self._is_open or self._bench.is_unplugged("counter"):
            raise RuntimeError("The Time Tagger is not connected")
        if channel not in self._virtual and not 1 <= abs(channel) <= INPUTS:
            raise ValueError(f"Channel {channel} does not exist")

    def _tags_s(self, channel: int, seen: Stopwatch) -> Floats:
        if channel in self._virtual:
            return np.sort(self._virtual[channel]._made(lambda source: self._tags_s(source, seen)), axis=None)
        wired = {TRIGGER: seen.rises_s, -TRIGGER: seen.falls_s, MARKER: seen.markers_s}
        return wired.get(channel, np.zeros(0)) if self._levels_v.get(abs(channel), 0) > 0 else np.zeros(0)


class _VirtualChannel:
    """It makes tags only for as long as something refers to it."""

    def __init__(self, tagger: TimeTagger, sources: list[int], offsets_ps: list[int]) -> None:
        for source in sources:
            tagger._request(source)
        if not all(type(each) is int for each in offsets_ps):
            raise TypeError("times are whole picoseconds")
        self._sources, self._offsets_s, self._number = sources, np.array(offsets_ps) / 1e12, next(tagger._numbers)
        tagger._virtual[self._number] = self

    def getChannel(self) -> int:
        return self._number

    def _made(self, tags_s: Callable[[int], Floats]) -> Floats:
        return np.asarray(np.add.outer(np.concatenate([tags_s(source) for source in self._sources]), self._offsets_s))


class DelayedChannel(_VirtualChannel):
    def __init__(self, tagger: TimeTagger, input_channel: int, delay: int) -> None:
        super().__init__(tagger, [input_channel], [delay])


class Combiner(_VirtualChannel):
    def __init__(self, tagger: TimeTagger, channels: list[int]) -> None:
        super().__init__(tagger, channels, [0])


class EventGenerator(_VirtualChannel):
    def __init__(self, tagger: TimeTagger, trigger_channel: int, pattern: list[int]) -> None:
        super().__init__(tagger, [trigger_channel], pattern)


class GatedCounter:
    def __init__(
        self,
        tagger: TimeTagger,
        click_channels: list[int],
        begin_channel: int,
        end_channel: int = CHANNEL_UNUSED,
        n_values: int = 1000,
    ) -> None:
        for channel in (*click_channels, begin_channel):
            tagger._request(channel)
        if end_channel != CHANNEL_UNUSED or type(n_values) is not int or n_values < 1:
            raise ValueError("only bins that end at the next tag are emulated, and n_values is a whole number")
        self._tagger, self._clicks, self._begin, self._size = tagger, click_channels, begin_channel, n_values
        self._seen: Stopwatch | None = None
        self._marks_s, self._photons = np.zeros(0), np.zeros(0, np.int64)
        tagger._counters[id(self)] = self

    def stop(self) -> None:
        self._tagger._counters.pop(id(self), None)

    def getBinWidths(self) -> NDArray[np.int64]:
        return self._padded(np.rint(np.diff(self._marks_s) * 1e12))

    def getData(self) -> NDArray[np.int32]:
        return np.array([self._padded(np.diff(self._totals(channel))) for channel in self._clicks], np.int32)

    def _totals(self, channel: int) -> NDArray[np.int64]:
        if channel == DETECTOR and self._tagger._levels_v.get(DETECTOR, 0) > 0:
            return self._photons
        return np.searchsorted(self._tagger._tags_s(channel, self._seen) if self._seen else [], self._marks_s)

    def _padded(self, values: Floats | NDArray[np.int64]) -> NDArray[np.int64]:
        return np.pad(values.astype(np.int64), (0, self._size - len(values)))

    def _catch_up(self) -> None:
        tagger, bench = self._tagger, self._tagger._bench
        if self._seen is None:
            self._seen = Stopwatch(bench)
            return
        self._seen.catch_up()
        marks_s = tagger._tags_s(self._begin, self._seen)
        new_s = marks_s[marks_s <= self._seen.seen_s][len(self._marks_s) : self._size + 1]
        self._marks_s = np.append(self._marks_s, new_s)
        self._photons = np.append(self._photons, self._seen.photons_by(new_s))
        is_flooded = (np.diff(self._photons) > 1e4 + TAGS_PER_S * np.diff(self._marks_s)).any()
        if is_flooded or bench.strikes("overflow"):
            self._photons //= 2
            tagger._overflows += 1


class EmulatedTimeTagger:
    """Stands for the module."""

    CHANNEL_UNUSED = CHANNEL_UNUSED
    DelayedChannel, Combiner, EventGenerator, GatedCounter = DelayedChannel, Combiner, EventGenerator, GatedCounter

    def __init__(self, bench: OpticalBench) -> None:
        self._tagger = TimeTagger(bench)

    @property
    def is_open(self) -> bool:
        return self._tagger._is_open

    def createTimeTagger(self, serial: str = "") -> TimeTagger:
        if self.is_open or serial not in ("", SERIAL) or self._tagger._bench.is_unplugged("counter"):
            raise RuntimeError("No TimeTagger available")
        self._tagger._is_open = True
        return self._tagger

    def freeTimeTagger(self, tagger: TimeTagger) -> None:
        tagger._is_open = False
