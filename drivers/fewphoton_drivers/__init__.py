"""The hardware of fewphoton: mirrors, microseconds and counts."""
