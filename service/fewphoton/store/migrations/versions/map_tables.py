"""The counts and pixels of maps."""

from alembic import op
from sqlalchemy import Column, Float, ForeignKey, Integer, LargeBinary, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "pieces",
        Column("map", Text, ForeignKey("records.id"), primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("exposure_s", Float, nullable=False),
        Column("photons", Float, nullable=False),
        Column("content", LargeBinary, nullable=False),
    )
    op.create_table(
        "pictures",
        Column("map", Text, ForeignKey("records.id"), primary_key=True),
        Column("content", LargeBinary, nullable=False),
    )
