"""What can go wrong on the hardware side, named for what the caller should do about it."""


class InstrumentError(Exception):
    """Root of every error that a driver raises. The message names the cause and the remedy."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.cause, self.remedy = cause, remedy


class LimitError(InstrumentError):
    """The request is outside the instrument's stated limits. Nothing was sent to a device."""


class ConfigurationError(InstrumentError):
    """The instrument's configuration is wrong, or a package that it needs is missing."""


class DeviceError(InstrumentError):
    """A device is missing or misbehaved. Batches already yielded are right; the next `load` reconnects."""


class TriggerError(DeviceError):
    """The counter did not see exactly one trigger for each mask, so no count of that list can be trusted."""

    def __init__(self, cause: str, remedy: str = "Check the trigger cable, its level and its termination.") -> None:
        super().__init__(cause, remedy)
