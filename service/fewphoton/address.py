"""Where the service and its clients meet unless told otherwise."""

HOST = "127.0.0.1"
PORT = 8750
URL = f"http://{HOST}:{PORT}"
API = "/api/v1"
