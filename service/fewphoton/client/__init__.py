"""A typed client of the REST API. NumPy is imported only by the calls that need it, as the command line needs none."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fewphoton.client.connection import ServiceError

if TYPE_CHECKING:
    from fewphoton.client.client import Client

__all__ = ["Client", "ServiceError"]


def __getattr__(name: str) -> Any:
    """The whole client loads every schema, which a command that uses one part of it is spared."""
    if name == "Client":
        return import_module("fewphoton.client.client").Client
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
