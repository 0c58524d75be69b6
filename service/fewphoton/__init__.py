"""The controller for a compressive Raman spectrometer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewphoton.client import Client, ServiceError

__all__ = ["Client", "ServiceError"]


def __getattr__(name: str) -> Any:
    """Load the client on first use, so that the command line and the worker processes start quickly."""
    if name in __all__:
        return getattr(import_module("fewphoton.client"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
