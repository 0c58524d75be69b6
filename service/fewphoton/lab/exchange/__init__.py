"""Records as files for other programs and installations."""
