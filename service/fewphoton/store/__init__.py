"""Everything that the service keeps, in one SQLite file."""

from fewphoton.store.database import Database
from fewphoton.store.records import UNFINISHED, Filter, Record, Records, now
from fewphoton.store.spectra import Libraries, StoredSpectrum

__all__ = ["UNFINISHED", "Database", "Filter", "Libraries", "Record", "Records", "StoredSpectrum", "now"]
