"""Batches of samples."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Annotated, Any

from fastapi import File, Query, UploadFile
from pydantic import ValidationError

from fewphoton.api.common import Admit, Router, TheLab, Wait, once, small_table
from fewphoton.api.listing import ByName, page_of
from fewphoton.api.problems import field_problems, in_words
from fewphoton.api.runs import RUNS
from fewphoton.errors import RefusedError
from fewphoton.formats import read_samples
from fewphoton.lab.lab import Lab
from fewphoton.lab.library.uploads import read_small
from fewphoton.schemas import batches as schema
from fewphoton.schemas.base import Page, Renaming, Request
from fewphoton.schemas.runs import Run
from fewphoton.store import BatchRecord

batches = Router(prefix="/batches", tags=["batches"])


class SampleFile(Request):
    file: UploadFile
    """Text, CSV or xlsx, with one sample a line."""


def _counts(lab: Lab, listed: Sequence[schema.BatchSummary]) -> list[dict[str, Any]]:
    return [dict(get_batch(lab, each.id)) for each in listed]


@batches.post("", status_code=201)
def create_batch(lab: TheLab, request: schema.BatchRequest) -> schema.Batch:
    return get_batch(lab, once(lab, BatchRecord, partial(lab.batches.create, request)))


@batches.post("/read")
def read_sample_list(lab: TheLab, upload: Annotated[SampleFile, File()]) -> schema.SampleList:
    """The `samples` of a file, to make a batch with. Nothing is stored."""
    name, content = small_table(upload.file, "list of samples")
    listed = read_small(lab.pool, read_samples, name, content)
    try:
        return schema.SampleList.model_validate({"samples": list(map(asdict, listed))})
    except ValidationError as invalid:
        raise RefusedError(f"{name}: {in_words(field_problems(invalid.errors(), skip=0))}") from None


@batches.get("", response_model=Page[schema.ListedBatch])
def list_batches(lab: TheLab, query: Annotated[ByName, Query()]) -> Any:
    """Newest first."""
    return page_of(lab, BatchRecord, query, _counts)


@batches.get("/{id}")
def get_batch(lab: TheLab, id: str) -> schema.Batch:
    """With each sample's result so far."""
    return lab.batches.view(lab.jobs.get(BatchRecord, id))


@batches.post("/{id}/samples")
def add_samples(lab: TheLab, id: str, request: schema.SampleList) -> schema.Batch:
    return get_batch(lab, lab.batches.extend(id, request.samples))


@batches.post("/{id}/runs", status_code=201, response_model=Run)
async def measure_batch_sample(
    lab: TheLab, admit: Admit, id: str, request: schema.StepRequest | None = None, wait: Wait = 0
) -> Any:
    """Measure the sample that is in place. A second try keeps the first in the report."""
    return await RUNS.started(lab, wait, admit, lab.batches.step, id, request or schema.StepRequest())


@batches.patch("/{id}")
def change_batch(lab: TheLab, id: str, request: Renaming) -> schema.Batch:
    lab.catalogue.change(BatchRecord, id, request)
    return get_batch(lab, id)


@batches.delete("/{id}", status_code=204)
def delete_batch(lab: TheLab, id: str) -> None:
    """If none of its samples has been measured."""
    lab.catalogue.delete(BatchRecord, id)
