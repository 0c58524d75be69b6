"""A typed client of the REST API."""

from fewphoton.client.client import Client
from fewphoton.client.connection import ServiceError

__all__ = ["Client", "ServiceError"]
