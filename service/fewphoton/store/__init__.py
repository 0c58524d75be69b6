"""Everything that the service keeps, in one SQLite file."""

from fewphoton.store.database import Database
from fewphoton.store.folder import back_up, restore
from fewphoton.store.records import LOCAL, UNFINISHED, Filter, Record, Records, Ticket, add_record, caller, now, stamp
from fewphoton.store.spectra import SpectrumStore, StoredSpectrum, add_library
from fewphoton.store.tokens import Token, Tokens, digest_of

__all__ = [
    "LOCAL",
    "UNFINISHED",
    "Database",
    "Filter",
    "Record",
    "Records",
    "SpectrumStore",
    "StoredSpectrum",
    "Ticket",
    "Token",
    "Tokens",
    "add_library",
    "add_record",
    "back_up",
    "caller",
    "digest_of",
    "now",
    "restore",
    "stamp",
]
