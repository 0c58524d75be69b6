"""A batch's report as CSV, and the parts of a run that take words to fit into a cell."""

from fewphoton.formats import csv_rows
from fewphoton.schemas.batches import Batch, BatchRow
from fewphoton.schemas.runs import RunSummary
from fewphoton.store import stamp

_OF_RUN = "verdict chemical reason confidence impurity_at_most check_state simulated synthetic started_by design_id"
_OF_VALUE = ("property", "value", "value_sd", "unit", "out_of_range")


def components_in_words(run: RunSummary) -> str:
    return "; ".join(f"{part.chemical} {part.fraction:.4f} ± {part.sd:.4f}" for part in run.components)


def amendments_in_words(run: RunSummary) -> str:
    return "; ".join(
        f"{each.field} was {each.was!r} until {stamp(each.at)}, {each.by}: {each.reason}" for each in run.amendments
    )


def batch_csv(batch: Batch) -> bytes:
    """One row for each sample, measured or not."""
    header = ["batch", "number", "sample", "expect", "state", "components", *_OF_RUN.split()]
    header += ["measured_at", "run_id", "other_tries", "notes", "amendments", *_OF_VALUE]
    rows = [{"batch": batch.name, **_cells(row)} for row in batch.samples]
    return "".join(csv_rows([header, *([row.get(name) for name in header] for row in rows)])).encode("utf-8-sig")


def _cells(row: BatchRow) -> dict[str, object]:
    tries = "; ".join(f"{each.id} {each.outcome or each.verdict or each.status}" for each in row.other_runs)
    cells = dict(row) | {"number": row.index + 1, "other_tries": tries}
    if run := row.run:
        cells |= {name: getattr(run, name) for name in (*_OF_RUN.split(), *_OF_VALUE)}
        cells |= {"measured_at": stamp(run.created_at), "run_id": run.id}
        cells |= {"components": components_in_words(run), "amendments": amendments_in_words(run)}
    return cells
