"""The known values of a library's samples, packed runs, indexes for archiving, and records that a fault left wrong."""

from alembic import op
from sqlalchemy import JSON, Column, LargeBinary

revision = "0004"
down_revision = "0003"

_FAILED = "SELECT number FROM records WHERE kind = '{}' AND status = 'failed'"
_ANSWER = "verdict reason advice chemical best_match confidence stranger_probability mixture_probability components"
_ANSWER += " impurity_at_most outcome"


def upgrade() -> None:
    op.add_column("members", Column("properties", JSON, nullable=False, server_default="[]"))
    op.add_column("contents", Column("packed", LargeBinary))
    op.create_index("tags_by_record", "tags", ["record"])
    op.create_index("tickets_by_record", "tickets", ["record"])

    # A run that failed on a full disk kept its answer.
    answered = f"{_FAILED.format('run')} AND verdict != ''"
    fields = ", ".join(f"'$.{name}'" for name in _ANSWER.split())
    op.execute(f"UPDATE contents SET summary = json_remove(summary, {fields}) WHERE record IN ({answered})")
    op.execute(f"UPDATE records SET verdict = '', chemical = '' WHERE number IN ({answered})")

    # A kill left monitors and maps as they were accepted.
    own_id = "(SELECT id FROM records WHERE number = record)"
    runs, pieces = f"FROM records WHERE kind = 'run' AND series_id = {own_id}", f"FROM pieces WHERE map = {own_id}"
    op.execute(
        f"UPDATE contents SET summary = json_set(summary, '$.n_runs', (SELECT count(*) {runs}), "
        f"'$.last_run_id', (SELECT id {runs} ORDER BY number DESC LIMIT 1)) "
        f"WHERE record IN ({_FAILED.format('monitor')}) AND EXISTS (SELECT 1 {runs})"
    )
    op.execute(
        f"UPDATE contents SET detail = json_set(detail, '$.trips', (SELECT count(*) {pieces})), "
        f"summary = json_set(summary, '$.exposure_s', (SELECT total(exposure_s) {pieces}), "
        f"'$.photons', (SELECT CAST(total(photons) AS INTEGER) {pieces})) "
        f"WHERE record IN ({_FAILED.format('map')}) AND EXISTS (SELECT 1 {pieces})"
    )
