"""The installed version, which records and exports carry."""

from importlib.metadata import version

VERSION = version("fewphoton")
