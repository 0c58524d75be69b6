"""The known values of a library's samples."""

from alembic import op
from sqlalchemy import JSON, Column

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("members", Column("properties", JSON, nullable=False, server_default="[]"))
