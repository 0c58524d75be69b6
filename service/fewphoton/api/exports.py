"""Records as files."""

from fastapi import APIRouter

exports = APIRouter()
