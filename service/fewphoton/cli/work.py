"""`fewphoton work` and `cancel`."""

from typing import Annotated

import typer

from fewphoton.address import URL
from fewphoton.cli import words
from fewphoton.cli.common import Json, Url, connected_for_runs, fail, say, show, table

app = typer.Typer()


@app.command()
def work(url: Url = URL, as_json: Json = False) -> None:
    """List all that is queued, running or waiting for counts, oldest first."""
    with connected_for_runs(url) as client:
        found = client.work()
    rows = [[one.id, words.when(one), one.started_by, one.status, f"{one.progress:.0%}", one.name] for one in found]
    header = ["id", "started", "by", "status", "progress", "name"]
    show(found, as_json, lambda _: table(header, rows) if rows else ["No work is unfinished."])


@app.command()
def cancel(
    ids: Annotated[list[str] | None, typer.Argument(help="As `fewphoton work` shows them.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="All work, whoever started it.")] = False,
    url: Url = URL,
) -> None:
    """Stop work. What it has measured is kept."""
    if bool(ids) == everything:
        raise typer.BadParameter("Give the ids of the work, or else --all.")
    with connected_for_runs(url) as client:
        unfinished = {one.id: one for one in client.work()}
        # Newest first, or each cancellation would start the next in the queue.
        for one in reversed(unfinished.values()):
            if everything or one.id in (ids or ()):
                say(f"{one.id} is {client.cancel(one).status}.")
    if others := [each for each in ids or () if each not in unfinished]:
        fail(f"Not among the unfinished work: {', '.join(others)}. `fewphoton work` lists that.")
