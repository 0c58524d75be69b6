"""What the two drivers for NI cards share: tasks that are closed together, and errors with their remedies."""

from contextlib import AbstractContextManager, suppress
from typing import Any

from fewphoton_drivers.ports import Ports, library_calls

CALL_TIME_S = 1e-3  # to start, stop, read or set up a task
DEVICE_NAME = r"^[\w-]+$"
_ABSENT = "Check its cable, and that device is its name in NI MAX."
_OVERRUN = "Samples came faster than the card could pass them on. Scan more slowly, or use a PCIe card."
_UNDERRUN = "The computer did not feed the card in time. Lower sample_rate_hz under [scanner]."
_TERMINALS = "Check the terminals and counters in the instrument's file against the card's routes in NI MAX."
_REMEDIES = {
    **dict.fromkeys([-200220, -201003], _ABSENT),
    **dict.fromkeys([-200279, -200361, -200010, -200141, -201314], _OVERRUN),
    **dict.fromkeys([-200290, -200621, -200332], _UNDERRUN),
    **dict.fromkeys([-89136, -89137, -200170], _TERMINALS),
    -50103: "Close the other program that uses the card.",
}


class Card:
    def __init__(self, ports: Ports, device: str) -> None:
        self._ports, self.device = ports, device
        self._tasks: list[Any] = []
        self.library: Any = None

    def open(self) -> str:
        """Says what it is."""
        self.library = self._ports.nidaqmx()
        with self.calls():
            return f"NI {self.library.system.Device(self.device).product_type} as {self.device}"

    def channel(self, name: str) -> str:
        return f"{self.device}/{name}"

    def terminal(self, name: str) -> str:
        return f"/{self.device}/{name}"

    def new_task(self) -> Any:
        self._tasks.append(task := self.library.Task())
        return task

    def close_tasks(self) -> None:
        """Never raises. Closing a task stops it."""
        while self._tasks:
            with suppress(Exception):
                self._tasks.pop().close()

    def calls(self) -> AbstractContextManager[None]:
        return library_calls(f"The NI card {self.device}", _remedy)


def _remedy(error: Exception) -> str:
    code = getattr(error, "error_code", 0)  # without NI's driver there is none
    return _REMEDIES.get(
        code, "Check the card in NI MAX, then run again." if code else "Install NI's driver, NI-DAQmx."
    )
