"""Where on its sample each spectrum was taken, and what it is if it is not Raman."""

from alembic import op
from sqlalchemy import Column, Float, Text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("spectra", Column("not_raman", Text, nullable=False, server_default=""))
    op.add_column("spectra", Column("position_x", Float))
    op.add_column("spectra", Column("position_y", Float))
