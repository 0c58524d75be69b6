"""What can go wrong on the hardware side, named for what the caller should do about it."""


class InstrumentError(Exception):
    """Root of every error that a driver raises. The message names the cause and the remedy."""


class LimitError(InstrumentError):
    """The request is outside the instrument's stated limits. Nothing was sent to a device."""


class ConfigurationError(InstrumentError):
    """The instrument's configuration is wrong, or a package that it needs is missing."""


class DeviceError(InstrumentError):
    """A device is missing or misbehaved. Batches already yielded are right; the next `load` reconnects."""
