"""Everything that the service keeps, in one SQLite file."""

from fewphoton.store.archive import archive
from fewphoton.store.database import Database
from fewphoton.store.filters import Filter, folded
from fewphoton.store.folder import back_up, restore
from fewphoton.store.kinds import (
    EXTERNAL,
    LONG_WORK,
    AlignmentRecord,
    AuditRecord,
    BatchRecord,
    CalibrationRecord,
    DesignRecord,
    LibraryRecord,
    MapRecord,
    ModelRecord,
    MonitorRecord,
    PlayRecord,
    RunRecord,
    ScanRecord,
    ScoreRecord,
    SweepRecord,
)
from fewphoton.store.maps import MapStore, StoredPiece
from fewphoton.store.record import LOCAL, UNFINISHED, Record, act, caller, now, stamp
from fewphoton.store.records import NO_LIMIT, Records, Ticket, add_record
from fewphoton.store.spectra import Axis, SpectrumStore, StoredSpectrum, add_library
from fewphoton.store.tokens import Token, Tokens, digest_of

__all__ = [
    "EXTERNAL",
    "LOCAL",
    "LONG_WORK",
    "NO_LIMIT",
    "UNFINISHED",
    "AlignmentRecord",
    "AuditRecord",
    "Axis",
    "BatchRecord",
    "CalibrationRecord",
    "Database",
    "DesignRecord",
    "Filter",
    "LibraryRecord",
    "MapRecord",
    "MapStore",
    "ModelRecord",
    "MonitorRecord",
    "PlayRecord",
    "Record",
    "Records",
    "RunRecord",
    "ScanRecord",
    "ScoreRecord",
    "SpectrumStore",
    "StoredPiece",
    "StoredSpectrum",
    "SweepRecord",
    "Ticket",
    "Token",
    "Tokens",
    "act",
    "add_library",
    "add_record",
    "archive",
    "back_up",
    "caller",
    "digest_of",
    "folded",
    "now",
    "restore",
    "stamp",
]
