"""Where the service and its clients meet unless told otherwise."""

from ipaddress import ip_address

HOST = "127.0.0.1"
PORT = 8750
URL = f"http://{HOST}:{PORT}"
API = "/api/v1"
RESERVATION_HEADER = "Reservation-Key"


def is_loopback(host: str) -> bool:
    """By its spelling alone: what a name resolves to is up to whoever owns it."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
