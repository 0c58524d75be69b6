"""Finding what is stored, and keeping it in order: `list`, `rename`, `hide`, `delete` and `amend`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from fewphoton.address import URL
from fewphoton.cli import words
from fewphoton.cli.choosing import is_id
from fewphoton.cli.common import Json, Reason, Url, connected, say, show, table

if TYPE_CHECKING:
    from fewphoton.schemas.designs import ListedDesign
    from fewphoton.schemas.runs import Monitor

app = typer.Typer()
_NAMED = ("libraries", "models", "designs", "batches")


def _an_id(given: str) -> str:
    if not is_id(given):
        raise typer.BadParameter("Give an id, as `fewphoton list` shows them.")
    return given


Named = Annotated[str, Argument(help="The id of a library, model, design or batch.", callback=_an_id)]


def _name(record: Any) -> str:
    return f"{record.name}{' (hidden)' * record.hidden}"


def _state(design: ListedDesign) -> str:
    if design.status != "done":
        return design.status
    return (
        "rebuilt"
        if design.replaced_by
        else "does not fit"
        if not design.fits
        else "out of date" * bool(design.outdated)
    )


def _alarms(monitor: Monitor) -> str:
    return "ALARM " * monitor.alarm + f"{monitor.n_alarms}: {monitor.last_alarm}" * bool(monitor.last_alarm)


_COLUMNS: dict[str, dict[str, Callable[[Any], object]]] = {
    "libraries": {"name": _name, "version": lambda one: one.version, "chemicals": lambda one: one.n_chemicals},
    "models": {
        "name": _name,
        "to": lambda one: f"{one.task} {one.property}".strip(),
        "chemicals": lambda one: one.n_chemicals,
        "status": lambda one: one.status,
    },
    "designs": {
        "name": _name,
        "asked for": words.asked,
        "typical time": lambda one: words.seconds(one.typical.clock_s) if one.typical else "-",
        "state": _state,
    },
    "batches": {"name": _name, "samples": words.tally},
    "scans": {"sample": lambda one: one.sample, "status": lambda one: one.status},
    "monitors": {
        "sample": lambda one: one.sample,
        "status": lambda one: one.status,
        "runs": lambda one: one.n_runs,
        "alarms": _alarms,
    },
}


@app.command("list")
def list_(
    kind: Annotated[Literal["libraries", "models", "designs", "batches", "scans", "monitors"], Argument()] = "designs",
    search: Annotated[str | None, Option(help="Words in the name.")] = None,
    hidden: Annotated[bool, Option("--hidden", help="Hidden ones too.")] = False,
    limit: Annotated[int, Option(min=1)] = 20,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """List what is stored, newest first. A design's typical time is worked out when it is first listed."""
    with connected(url) as client:
        found = getattr(client, kind)(limit, search=search, hidden=hidden if kind in _NAMED else None)
        for design in found if kind == "designs" else ():
            if design.status == "done" and not (design.typical or design.replaced_by):
                design.typical = client.typical(design)
    columns = _COLUMNS[kind]
    rows = [[one.id, words.when(one), one.started_by, *(str(cell(one)) for cell in columns.values())] for one in found]
    show(found, as_json, lambda _: table(["id", "made", "by", *columns], rows) if rows else [f"No {kind}."])


@app.command()
def rename(id: Named, name: str, url: Url = URL) -> None:
    """Give it another name. Runs keep what they were made with."""
    with connected(url) as client:
        client.rename(id, name)
    say(f"{id} is now called {name!r}.")


@app.command()
def hide(id: Named, undo: Annotated[bool, Option("--undo", help="Show it again.")] = False, url: Url = URL) -> None:
    """Leave it out of lists and choices."""
    with connected(url) as client:
        client.hide(id, not undo)
    say(f"{id} is {'shown again' if undo else 'hidden'}.")


@app.command()
def delete(id: Named, url: Url = URL) -> None:
    """Remove it for good. That is refused if a run, or anything else, rests on it."""
    with connected(url) as client:
        client.delete(id)
    say(f"{id} is deleted.")


@app.command()
def amend(
    id: Annotated[str, Argument(help="The id of a run, map or scan.", callback=_an_id)],
    reason: Reason,
    sample: str | None = None,
    notes: str | None = None,
    url: Url = URL,
) -> None:
    """Correct a sample's name or the notes. The record keeps what they were, with who, when and why."""
    with connected(url) as client:
        client.amend(id, reason, sample=sample, notes=notes)
    say(f"{id} is amended.")
