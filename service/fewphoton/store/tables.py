"""The tables. A change here needs a migration in migrations/versions."""

from sqlalchemy import JSON, Column, Float, ForeignKey, Index, Integer, LargeBinary, MetaData, Table, Text

schema = MetaData()

# One row for each library, model, design, run and so on. It is narrow, so that searching all of history is quick.
records = Table(
    "records",
    schema,
    Column("number", Integer, primary_key=True),  # the order of creation
    Column("id", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("created_at", Text, nullable=False),  # ISO 8601 in UTC, of fixed width
    Column("parent_id", Text, nullable=False),  # what it was made from
    Column("series_id", Text, nullable=False),  # a run's monitor or batch
    Column("verdict", Text, nullable=False),
    Column("chemical", Text, nullable=False),  # all that were found, one a line; case-folded, like the next two
    Column("words", Text, nullable=False),
    Column("name", Text, nullable=False, server_default=""),  # its own, or its sample's
    Index("records_by_id", "id", unique=True),
    Index("records_by_kind", "kind", "number", "created_at", "words"),  # all that a search by time or word reads
    Index("records_by_status", "kind", "status"),
    Index("records_by_parent", "kind", "parent_id"),
    Index("records_by_series", "kind", "series_id"),
    Index("records_by_verdict", "kind", "verdict"),
    Index("records_by_name", "kind", "name"),
)

contents = Table(
    "contents",
    schema,
    Column("record", ForeignKey("records.number"), primary_key=True),
    Column("progress", Float, nullable=False),
    Column("error", Text, nullable=False),
    Column("finished_at", Text),
    Column("started_by", Text, nullable=False),
    Column("summary", JSON, nullable=False),
    Column("detail", JSON, nullable=False),
    Column("arrays", LargeBinary, nullable=False),  # NumPy's .npz, without pickles; empty for none
    Column("packed", LargeBinary),  # of a monitor's run alone: see compact.py
)

tags = Table(
    "tags",
    schema,
    Column("key", Text, primary_key=True),
    Column("value", Text, primary_key=True),
    Column("record", ForeignKey("records.number"), primary_key=True),
    Index("tags_by_record", "record"),
    sqlite_with_rowid=False,
)

# Each caller's idempotency keys, each with the SHA-256 of its request.
tickets = Table(
    "tickets",
    schema,
    Column("caller", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("request", Text, nullable=False),
    Column("record", ForeignKey("records.id"), nullable=False),
    Index("tickets_by_record", "record"),
    sqlite_with_rowid=False,
)

# Bytes that many rows have in common, such as an axis or an instrument's description, under their SHA-256.
# The dictionary that a monitor's runs are packed with is under the monitor's id.
shared = Table(
    "shared",
    schema,
    Column("digest", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

# Values are little-endian float64. The versions of a library share their spectra.
spectra = Table(
    "spectra",
    schema,
    Column("number", Integer, primary_key=True),
    Column("source", Text, nullable=False),  # a file's name or a scan's id
    Column("x_unit", Text, nullable=False),
    Column("x", ForeignKey("shared.digest"), nullable=False),
    Column("y", LargeBinary, nullable=False),
    Column("sd", LargeBinary),
    Column("not_raman", Text, nullable=False, server_default=""),  # what it is instead
    Column("position_x", Float),  # on the sample, in the unit that its library notes for its file
    Column("position_y", Float),
)

members = Table(
    "members",
    schema,
    Column("library", ForeignKey("records.id"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("chemical", Text, nullable=False),
    Column("spectrum", ForeignKey("spectra.number"), nullable=False),
    Column("properties", JSON, nullable=False, server_default="[]"),  # each as its name, unit and value
    Index("members_by_spectrum", "spectrum"),
)

# A map's raw counts, a row for each piece as it arrived. The content is NumPy's .npz.
pieces = Table(
    "pieces",
    schema,
    Column("map", ForeignKey("records.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("exposure_s", Float, nullable=False),
    Column("photons", Float, nullable=False),
    Column("content", LargeBinary, nullable=False),
)

# An ended map's pixels, likewise.
pictures = Table(
    "pictures",
    schema,
    Column("map", ForeignKey("records.id"), primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

preferences = Table(
    "preferences",
    schema,
    Column("name", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)

tokens = Table(
    "tokens",
    schema,
    Column("digest", Text, primary_key=True),  # SHA-256
    Column("name", Text, nullable=False, unique=True),
    Column("role", Text, nullable=False),
    Column("created_at", Text, nullable=False),
)
