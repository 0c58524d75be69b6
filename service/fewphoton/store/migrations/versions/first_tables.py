"""The first tables."""

from alembic import op
from sqlalchemy import JSON, Column, Float, ForeignKey, Integer, LargeBinary, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    texts = ["id", "kind", "status", "created_at", "parent_id", "monitor_id", "verdict", "chemical", "words"]
    op.create_table(
        "records", Column("number", Integer, primary_key=True), *(Column(name, Text, nullable=False) for name in texts)
    )
    op.create_index("records_by_id", "records", ["id"], unique=True)
    op.create_index("records_by_kind", "records", ["kind", "number", "created_at", "words"])
    for column in ["status", "parent_id", "monitor_id", "verdict", "chemical"]:
        op.create_index(f"records_by_{column.removesuffix('_id')}", "records", ["kind", column])
    op.create_table(
        "contents",
        Column("record", Integer, ForeignKey("records.number"), primary_key=True),
        Column("progress", Float, nullable=False),
        Column("error", Text, nullable=False),
        Column("finished_at", Text),
        Column("started_by", Text, nullable=False),
        Column("summary", JSON, nullable=False),
        Column("detail", JSON, nullable=False),
        Column("arrays", LargeBinary, nullable=False),
    )
    op.create_table(
        "tags",
        Column("key", Text, primary_key=True),
        Column("value", Text, primary_key=True),
        Column("record", Integer, ForeignKey("records.number"), primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "tickets",
        Column("caller", Text, primary_key=True),
        Column("key", Text, primary_key=True),
        Column("request", Text, nullable=False),
        Column("record", Text, ForeignKey("records.id"), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table("shared", Column("digest", Text, primary_key=True), Column("content", LargeBinary, nullable=False))
    op.create_table(
        "spectra",
        Column("number", Integer, primary_key=True),
        Column("source", Text, nullable=False),
        Column("x_unit", Text, nullable=False),
        Column("x", Text, ForeignKey("shared.digest"), nullable=False),
        Column("y", LargeBinary, nullable=False),
        Column("sd", LargeBinary),
    )
    op.create_table(
        "members",
        Column("library", Text, ForeignKey("records.id"), primary_key=True),
        Column("position", Integer, primary_key=True),
        Column("chemical", Text, nullable=False),
        Column("spectrum", Integer, ForeignKey("spectra.number"), nullable=False),
    )
    op.create_table("preferences", Column("name", Text, primary_key=True), Column("value", JSON, nullable=False))
    op.create_table(
        "tokens",
        Column("digest", Text, primary_key=True),
        Column("name", Text, nullable=False, unique=True),
        Column("role", Text, nullable=False),
        Column("created_at", Text, nullable=False),
    )
