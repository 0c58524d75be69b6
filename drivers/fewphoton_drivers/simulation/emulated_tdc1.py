"""A TDC1 as its USB serial port shows it, with the detector on input 1, the trigger on 2 and markers on 3."""

import re

import numpy as np
import serial
from numpy.typing import NDArray

from fewphoton_drivers.simulation.bench import OpticalBench
from fewphoton_drivers.simulation.protocol_emulated import SerialDevice
from fewphoton_drivers.simulation.wire import Wire

TICK_S = 2e-9
HALF_WRAP_TICKS = 1 << 26
DUMMY_TICK = 3960
PHOTON, TRIGGER, MARKER, DUMMY = 0x01, 0x02, 0x04, 0x11  # a dummy word has a channel bit set
LINK_RATE_HZ = 5e6  # events beyond this are dropped without a sign
LATENCY_S = 1e-3
MODES = {"SINGLES": 0, "PAIRS": 1, "TIMESTAMP": 3}


class UsbWire(Wire):
    def garbled(self, message: bytes) -> bytes:
        """USB checks its packets, so no bit flips. The device is known to slip by part of a word."""
        place = self._bench.rng.integers(len(message) - 1)
        return message[:place] + message[place + self._bench.rng.integers(1, 4) :]


class EmulatedTdc1(SerialDevice):
    def __init__(self, bench: OpticalBench) -> None:
        super().__init__(bench)
        self.wire = UsbWire(bench, "counter")
        self.mode, self.window_ms, self.level = 0, 1000, "NIM"
        self.streaming = False
        self._line = b""
        self._origin_s = self._seen_s = self._flood_end_s = 0.0
        self._last_event_tick = -HALF_WRAP_TICKS
        self._part_photon = 0.0

    def receive(self, data: bytes, port: serial.SerialBase) -> None:
        self.bench.clock.sleep(LATENCY_S)
        self.catch_up()
        *commands, self._line = re.split(rb"[;\r\n]", self._line + data)
        for command in commands:
            if (reply := self._command(command.decode("ascii", "replace").strip().upper())) is not None:
                self.wire.put(f"{reply}\r\n".encode(), LATENCY_S)

    def _command(self, command: str) -> int | str | None:
        if command == "ABORT":
            self.streaming = False
        elif self.streaming or command in ("", "INPKT"):
            pass
        elif command in MODES:
            self.mode = MODES[command]
        elif command in ("TTL", "NIM"):
            self.level = command
        elif (window := re.fullmatch(r"TIME (\d+)", command)) and int(window[1]) <= 65535:
            self.window_ms = int(window[1])
        elif command == "COUNTS?" and (self.mode, self.window_ms) == (MODES["TIMESTAMP"], 0):
            self.streaming, self._last_event_tick = True, -HALF_WRAP_TICKS
            self._seen_s = self.bench.clock.now_s()
            self._origin_s = self._seen_s - self.bench.rng.random() * 2 * HALF_WRAP_TICKS * TICK_S
        else:
            replies: dict[str, int | str] = {"*IDN?": "TDC1 (emulated)", "MODE?": self.mode, "TIME?": self.window_ms}
            return replies.get(command, "Unknown command")
        return None

    def catch_up(self) -> None:
        start_s, end_s = self._seen_s, self.bench.clock.now_s()
        if not self.streaming or end_s - start_s < LATENCY_S / 2:
            return
        start_s, self._seen_s = max(start_s, end_s - 1.0), end_s  # an unread stream overruns
        events = [(self._photons_s(start_s, end_s), PHOTON), (self.bench.triggers_s(start_s, end_s), TRIGGER)]
        events.append((self.bench.markers_s(start_s, end_s), MARKER))
        coded = np.sort(np.concatenate([self._ticks(times_s) << 5 | bit for times_s, bit in events]))
        coded = coded if self.level == "TTL" else coded[:0]
        first, last = (self._ticks(np.array([start_s, end_s])) - DUMMY_TICK) // HALF_WRAP_TICKS
        dummies = np.arange(first + 1, last + 1) * HALF_WRAP_TICKS + DUMMY_TICK
        real = np.append(self._last_event_tick, coded >> 5)
        dummies = dummies[real[np.searchsorted(real, dummies) - 1] <= dummies - HALF_WRAP_TICKS]
        self._last_event_tick = int(real[-1])
        words = np.insert(coded, np.searchsorted(coded >> 5, dummies), dummies << 5 | DUMMY)
        if len(words):
            self._send((words & 0xFFFFFFFF).astype("<u4").tobytes())

    def _send(self, data: bytes) -> None:
        if self.bench.strikes("lost"):  # a stream has no separate replies: losing it is losing the rest
            self.streaming = False
        else:
            self.wire.put(data, 0.0, losable=False)

    def _ticks(self, times_s: NDArray[np.float64]) -> NDArray[np.int64]:
        return ((times_s - self._origin_s) / TICK_S).astype(np.int64)

    def _photons_s(self, start_s: float, end_s: float) -> NDArray[np.float64]:
        bench = self.bench
        times_s, rates_hz = bench.rates(start_s, end_s)
        if bench.strikes("overflow"):
            self._flood_end_s = start_s + 0.005
        most = np.ceil(np.diff(times_s) * LINK_RATE_HZ)
        pulses = most if start_s < self._flood_end_s else np.minimum(bench.pulses(times_s, rates_hz), most)
        if bench.settings.shot_noise:
            stretch = np.repeat(np.arange(len(pulses)), pulses.astype(np.intp))
            return np.asarray(times_s[stretch] + np.diff(times_s)[stretch] * bench.rng.random(len(stretch)))
        so_far = self._part_photon + np.append(0, np.cumsum(pulses))
        self._part_photon = so_far[-1] % 1
        return np.asarray(np.interp(np.arange(1, int(so_far[-1]) + 1), so_far, times_s))
