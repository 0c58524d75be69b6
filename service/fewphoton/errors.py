"""Why the service declines a request. Each message names the cause and the remedy."""

STOPPING = "The service is stopping. Try again once it has restarted."


class RefusedError(Exception):
    """The request cannot be carried out as it is."""


class NotFoundError(RefusedError):
    """No record has that id."""


class ConflictError(RefusedError):
    """The request is sound, but does not fit the present state of a record, the instrument or the data folder."""


class UnusableError(RefusedError):
    """Spectra were read, and could not be learned from on this instrument."""


class BusyError(RefusedError):
    """Too much work is unfinished. The same request will do later."""


class UnavailableError(RefusedError):
    """A part of the service has stopped."""
