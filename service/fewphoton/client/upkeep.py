"""Batches, and the upkeep of stored records, as Python calls."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fewphoton.client.arguments import Ref, Target, id_of, in_path
from fewphoton.client.connection import Connection, new_key, path_of
from fewphoton.schemas.batches import Batch, BatchSample, ListedBatch, SampleList
from fewphoton.schemas.runs import Run

Samples = Mapping[str, str] | Sequence[str | Mapping[str, Any] | BatchSample]
"""Names with their expected chemicals, or a list of names or of whole entries."""


class UpkeepCalls(Connection):
    def rename(self, record: Ref, name: str) -> None:
        """A library, model, design or batch, like `hide` and `delete`."""
        self.request("PATCH", path_of(id_of(record)), {"name": name})

    def hide(self, record: Ref, hidden: bool = True) -> None:
        self.request("PATCH", path_of(id_of(record)), {"hidden": hidden})

    def delete(self, record: Ref) -> None:
        """Refused if anything rests on it."""
        self.request("DELETE", path_of(id_of(record)))

    def amend(self, record: Ref, reason: str, *, sample: str | None = None, notes: str | None = None) -> None:
        """A run, map or scan. It keeps what they were."""
        self.request(
            "POST", f"{path_of(id_of(record))}/amendments", {"reason": reason, "sample": sample, "notes": notes}
        )

    def read_samples(self, source: str | os.PathLike[str] | tuple[str, bytes]) -> list[BatchSample]:
        """From a text, CSV or xlsx file, for `batch`."""
        file = source if isinstance(source, tuple) else (Path(source).name, Path(source).read_bytes())
        return self._read(SampleList, self.request("POST", "/batches/read", files={"file": file})).samples

    def batch(self, design: Ref, samples: Samples, *, name: str = "", **run_settings: Any) -> Batch:
        body = {"design_id": id_of(design), "name": name, "samples": _entries(samples), "run_settings": run_settings}
        return self._read(Batch, self.request("POST", "/batches", body, headers=new_key()))

    def add_samples(self, batch: Ref, samples: Samples) -> Batch:
        return self._send(Batch, "POST", f"/batches/{in_path(batch)}/samples", {"samples": _entries(samples)})

    def measure_next(self, batch: Ref, sample: str | None = None, *, wait: bool = True, **options: Any) -> Run:
        """The batch's first sample with no result, or else the one of this name or `index`."""
        return self._start(Run, f"/batches/{in_path(batch)}/runs", {"sample": sample, **options}, wait)

    def get_batch(self, batch: Ref) -> Batch:
        return self._get(Batch, f"/batches/{in_path(batch)}")

    def batches(self, limit: int = 50, **filters: Any) -> list[ListedBatch]:
        return self._list(ListedBatch, "/batches", limit, **filters)

    def export_batch(self, batch: Ref, to: Target = ".") -> Path:
        """Its report, as CSV."""
        return self.download(f"/exports/batches/{in_path(batch)}", to)


def _entries(samples: Samples) -> list[Any]:
    if isinstance(samples, Mapping):
        return [{"sample": name, "expect": chemical} for name, chemical in samples.items()]
    return [
        {"sample": each} if isinstance(each, str) else each
        for each in ([samples] if isinstance(samples, str) else samples)
    ]
