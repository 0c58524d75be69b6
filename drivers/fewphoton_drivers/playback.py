"""The one place that fits any list of exposures to an instrument's limits."""

from collections.abc import Generator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewphoton_drivers.errors import LimitError
from fewphoton_drivers.instrument import Batch, Instrument, Limits

MAX_ENTRIES = 1_000_000
# On a shared-dwell device each repeat costs a switch and a readout, so this share of the time may go to other masks.
MISPLACED_SHARE = 0.05
_ROUNDING_STEPS = 1e-4  # 0.3 / 0.1 is just under 3

Exposures = tuple[NDArray[np.int64], NDArray[np.float64]]


def play_all(instrument: Instrument, mask: ArrayLike, dwell_s: ArrayLike) -> Generator[Batch, None, None]:
    """Play any list of loaded masks. The batches tell what was really played, which may be more entries."""
    for part in fit(instrument.description.limits, mask, dwell_s):
        yield from instrument.play(*part)


def clock_time_s(limits: Limits, mask: ArrayLike, dwell_s: ArrayLike) -> float:
    """How long `play_all` takes by the stated limits. Loading the masks adds up to `limits.reload_time_s`."""
    return sum(float(limits.ends_s(part)[-1]) for _, part in fit(limits, mask, dwell_s))


def fit(limits: Limits, mask: ArrayLike, dwell_s: ArrayLike) -> list[Exposures]:
    """Lists that `Instrument.play` accepts, giving each mask about the time asked for.

    Entries of no dwell are dropped. The total is exceeded only if it cannot give every entry the shortest dwell.
    """
    index, wanted = np.asarray(mask, dtype=np.int64), np.asarray(dwell_s, dtype=np.float64) / limits.time_step_s
    if index.ndim != 1 or index.shape != wanted.shape:
        raise LimitError("A list needs one dwell for each mask.")
    if not len(index):
        return []
    shortest = max(1, int(np.ceil(limits.min_dwell_s / limits.time_step_s - _ROUNDING_STEPS)))
    longest = int(limits.max_dwell_s / limits.time_step_s + _ROUNDING_STEPS)
    least, total = wanted.min(), wanted.sum()
    if not (least >= 0 and np.isfinite(total)):
        raise LimitError("A dwell must be a finite time, and not negative.")
    if max(len(index), total / longest) > MAX_ENTRIES:
        raise LimitError(f"This list needs over {MAX_ENTRIES:,} exposures. Ask for fewer, or for less time.")
    if least == 0:
        index, wanted = index[wanted > 0], wanted[wanted > 0]
        if not len(index):
            return []
    if limits.shared_dwell:
        index, steps = _repeated(index, wanted, shortest, longest)
    else:
        steps = _whole(_raised(wanted, shortest) if least < shortest else wanted)
        if total > longest:
            index, steps = _split(index, steps, longest)
    return in_lists(limits, index, steps * np.float64(limits.time_step_s))


def _whole(steps: NDArray[np.float64]) -> NDArray[np.int64]:
    return (steps + _ROUNDING_STEPS).astype(np.int64)


def _raised(wanted: NDArray[np.float64], shortest: int) -> NDArray[np.float64]:
    """Short dwells are lengthened at the expense of the long ones."""
    spare = np.maximum(wanted - shortest, 0)
    left = wanted.sum() - shortest * len(wanted)
    return shortest + spare * (left / spare.sum() if left > 0 and spare.any() else 0.0)


def _split(
    index: NDArray[np.int64], steps: NDArray[np.int64], longest: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    parts = -(-steps // longest)
    return np.repeat(index, parts), np.repeat(steps // parts, parts)


def _repeated(
    index: NDArray[np.int64], wanted: NDArray[np.float64], shortest: int, longest: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The fewest repeats at one dwell that keep the entries' shares, interleaved so that drift hits all alike."""
    total = float(wanted.sum())
    share = wanted / total
    fewest = max(len(index), int(np.ceil(total / longest - 1e-9)))
    most = max(fewest, min(int(total / shortest + 1e-9), fewest + 8 * len(index)))
    best_error, repeats = np.inf, np.ones_like(index)
    for size in np.unique(np.linspace(fewest, most, 64).astype(int)):
        candidate = _apportioned(share, int(size))
        error = np.abs(candidate / size - share).sum() / 2
        if error < best_error - 1e-9:
            best_error, repeats = error, candidate
        if error <= MISPLACED_SHARE:
            break
    entry = np.repeat(np.arange(len(index)), repeats)
    turn = np.arange(len(entry)) - (np.cumsum(repeats) - repeats)[entry]
    order = np.argsort((turn + 0.5) / repeats[entry], kind="stable")
    steps = min(max(int(total / len(entry) + _ROUNDING_STEPS), shortest), longest)
    return index[entry[order]], np.full(len(entry), steps)


def _apportioned(share: NDArray[np.float64], size: int) -> NDArray[np.int64]:
    """Whole numbers that sum to `size`: one each, and the rest by largest remainder."""
    quota = _raised(share * size, 1)
    repeats = quota.astype(np.int64)
    repeats[np.argsort(repeats - quota, kind="stable")[: size - repeats.sum()]] += 1
    return repeats


def in_lists(limits: Limits, index: NDArray[np.int64], dwell_s: NDArray[np.float64]) -> list[Exposures]:
    """Playable exposures, cut where a list would be too long."""
    elapsed_s = limits.ends_s(dwell_s) - limits.round_trip_s
    if len(index) <= limits.max_list_length and elapsed_s[-1] <= limits.max_list_time_s:
        return [(index, dwell_s)]
    lists, start = [], 0
    while start < len(index):
        in_time = np.searchsorted(elapsed_s, (elapsed_s[start - 1] if start else 0) + limits.max_list_time_s, "right")
        end = min(max(int(in_time), start + 1), start + limits.max_list_length)
        lists.append((index[start:end], dwell_s[start:end]))
        start = end
    return lists
