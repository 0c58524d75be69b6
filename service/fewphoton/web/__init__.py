"""The operator's web page."""

from fastapi import FastAPI


def add_page(app: FastAPI) -> None:
    """Serve the page at `/`."""
