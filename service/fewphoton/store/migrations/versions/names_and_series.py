"""Finding records by their whole name, a batch's runs and unused spectra. Each spectrum's position and technique."""

from alembic import op
from sqlalchemy import Column, Float, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for index in ("records_by_monitor", "records_by_chemical"):
        op.drop_index(index)
    op.alter_column("records", "monitor_id", new_column_name="series_id")
    op.add_column("records", Column("name", Text, nullable=False, server_default=""))
    # SQLite's own lower() knows only ASCII.
    op.get_bind().connection.create_function("folded", 1, lambda name: " ".join((name or "").casefold().split()))
    op.execute(
        "UPDATE records SET name = (SELECT folded(coalesce(json_extract(summary, '$.name'), "
        "json_extract(summary, '$.sample'))) FROM contents WHERE record = number)"
    )
    op.create_index("records_by_series", "records", ["kind", "series_id"])
    op.create_index("records_by_name", "records", ["kind", "name"])
    op.create_index("members_by_spectrum", "members", ["spectrum"])
    op.add_column("spectra", Column("not_raman", Text, nullable=False, server_default=""))
    op.add_column("spectra", Column("position_x", Float))
    op.add_column("spectra", Column("position_y", Float))
