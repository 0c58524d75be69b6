"""Everything that the service keeps, in one SQLite file."""

from fewphoton.store.database import Database
from fewphoton.store.records import UNFINISHED, Filter, Record, Records, Ticket, add_record, now, stamp
from fewphoton.store.spectra import Libraries, StoredSpectrum, add_library

__all__ = [
    "UNFINISHED",
    "Database",
    "Filter",
    "Libraries",
    "Record",
    "Records",
    "StoredSpectrum",
    "Ticket",
    "add_library",
    "add_record",
    "now",
    "stamp",
]
