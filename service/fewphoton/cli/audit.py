"""`fewphoton audit`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from fewphoton.address import URL
from fewphoton.cli import words
from fewphoton.cli.choosing import design_id
from fewphoton.cli.common import DesignId, Json, LocalTime, Metadata, Url, connected, pairs, show, table, utc

if TYPE_CHECKING:
    from fewphoton.schemas.audits import Audit

app = typer.Typer()
_FAILURES = {
    "information": "the counts tell less about the chemical than they should",
    "divergence": "the counts lie where the model expects few",
    "brightness": "the samples are brighter or dimmer than the model allows",
}


@app.command()
def audit(
    design: DesignId = None,
    runs_per_chemical: Annotated[int | None, Option(help="The newest are taken. Default: 20.")] = None,
    metadata: Metadata = None,
    since: LocalTime = None,
    until: LocalTime = None,
    false_alarm: Annotated[float | None, Option(help="How often a sound model may fail. Default: 0.01.")] = None,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """Check that the model still describes the instrument, from stored runs on known samples.

    Make the runs with `measure --mode fixed --sample CHEMICAL`, or with `--meta known=CHEMICAL`.
    """
    with connected(url) as client:
        found = client.audit(
            design_id(client, design),
            runs_per_chemical=runs_per_chemical,
            metadata=pairs(metadata),
            since=utc(since),
            until=utc(until),
            false_alarm=false_alarm,
        )
        show(found, as_json, _in_words)


def _in_words(found: "Audit") -> Iterator[str]:
    failures = "; ".join(_FAILURES.get(test.name, test.name) for test in found.tests if test.failed)
    yield f"The model is stale: {failures}." if found.stale else "No sign that the model is stale."
    first, last = words.minute(found.first_run_at), words.minute(found.last_run_at)
    yield f"{found.id}{words.marks(found)}: {found.n_runs} runs of {found.design_id}, {first} to {last}"
    yield from found.notes
    yield ""
    rows = [
        [f"information, of {found.ceiling_bits:.2f} bits", f"{found.measured_bits:.2f}", f"{found.predicted_bits:.2f}"],
        ["best match right", words.percent(found.accuracy), words.percent(found.predicted_accuracy)],
        ["brightness", f"{found.brightness_ratio:.2f}", "1"],
    ]
    yield from table(["", "measured", "predicted"], rows)
    yield ""
    worst_first = sorted(found.chemicals, key=lambda one: -one.divergence_bits)
    rows = [[one.chemical, str(one.n_runs), f"{one.divergence_bits:.1f}"] for one in worst_first]
    yield from table(["chemical", "runs", "divergence, bits"], rows)
    if found.stale:
        yield ""
        yield "Check the samples' names. Then calibrate and run `fewphoton rebuild`, or scan the library again."
