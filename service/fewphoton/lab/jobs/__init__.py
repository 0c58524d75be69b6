"""The lifecycle of long work, and the processes that compute for it."""
