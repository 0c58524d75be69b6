"""Calibration and direct control."""

from fastapi import APIRouter

calibration = APIRouter()
