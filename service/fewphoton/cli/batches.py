"""`fewphoton batch`: a day's samples, one by one."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from fewphoton.address import URL
from fewphoton.cli import words
from fewphoton.cli.choosing import batch_id, design_id
from fewphoton.cli.common import DesignId, Json, Url, connected, say, show, table
from fewphoton.cli.run_options import WithRunSettings

if TYPE_CHECKING:
    from fewphoton.client import Client
    from fewphoton.schemas.batches import Batch, BatchRow, BatchSample

app = typer.Typer(help="Work through a list of samples, and get one report.", no_args_is_help=True)
BatchId = Annotated[str | None, Argument(help="A batch's id or name. Default: your newest.", metavar="BATCH")]
_HELP = "Text, CSV or xlsx: one sample a line, then the chemical that it should be. With -, type or scan them."
Listed = Annotated[Path, Argument(exists=True, dir_okay=False, allow_dash=True, help=_HELP)]


def _samples(client: Client, file: Path) -> list[BatchSample]:
    return client.read_samples(("The list", sys.stdin.buffer.read()) if str(file) == "-" else file)


def _report(batch: Batch) -> Iterator[str]:
    def cells(row: BatchRow) -> list[str]:
        tries = ", ".join(each.outcome or each.verdict or each.status for each in row.other_runs)
        result = words.verdict(row.run) + words.remarks(row.run) if row.run else ""
        return [
            str(row.index + 1),
            row.sample,
            row.expect,
            row.state.upper(),
            result + f" (other tries: {tries})" * bool(tries),
        ]

    yield f"{batch.id}{words.marks(batch)}: {batch.name}"
    yield from table(["no.", "sample", "expected", "outcome", "found"], map(cells, batch.samples))
    yield words.tally(batch)


def _conclude(batch: Batch, as_json: bool) -> None:
    show(batch, as_json, _report)
    raise typer.Exit(words.EXIT_STATUS.get(batch.outcome or "undecided" * (batch.next_index is not None), 0))


@app.command(cls=WithRunSettings)
def new(
    context: typer.Context, file: Listed, name: str = "", design: DesignId = None, url: Url = URL, as_json: Json = False
) -> None:
    """Make a batch. --expect is for the samples that name no chemical."""
    with connected(url) as client:
        show(
            client.batch(design_id(client, design), _samples(client, file), name=name, **context.obj), as_json, _report
        )


@app.command()
def add(file: Listed, given: BatchId = None, url: Url = URL, as_json: Json = False) -> None:
    """Add samples to a batch."""
    with connected(url) as client:
        show(client.add_samples(batch_id(client, given), _samples(client, file)), as_json, _report)


@app.command()
def run(
    given: BatchId = None,
    ask: Annotated[bool, Option(help="Wait for each sample to be put in place. A stage needs no waiting.")] = True,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """Step through the samples that have no result, and then report as `show` does."""
    from fewphoton.client import ServiceError

    with connected(url) as client:
        batch, skipped = client.get_batch(batch_id(client, given)), set[int]()
        while row := next((each for each in batch.samples if not each.run and each.index not in skipped), None):
            say(
                f"{row.index + 1} of {batch.n_samples}: {row.sample}" + f", to be {row.expect}" * bool(row.expect),
                err=True,
            )
            prompt = "Put it in place and press Enter, scan any label, or type skip or quit"
            typed = typer.prompt(prompt, default="", show_default=False, err=True).strip() if ask else ""
            if typed == "quit":
                break
            if typed == "skip":
                skipped.add(row.index)
                continue
            try:
                measured = client.measure_next(batch, typed or None, index=None if typed else row.index)
                say(f"  {measured.sample}: {words.outcome(measured)}", err=True)
            except ServiceError as error:
                if not (ask and (error.record or error.status == 422)):
                    raise
                say(f"  {error}", err=True)  # a misread label or a passing fault, which the operator can put right
            batch = client.get_batch(batch)
    _conclude(batch, as_json)


@app.command("show")
def show_(given: BatchId = None, url: Url = URL, as_json: Json = False) -> None:
    """The report. The exit status is 3 if a sample failed, and otherwise 4 if one is undecided or not measured."""
    with connected(url) as client:
        _conclude(client.get_batch(batch_id(client, given)), as_json)
