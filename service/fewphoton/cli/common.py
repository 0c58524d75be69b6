"""What the commands share: options, the connection, progress, output and errors."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn, TypeVar

import typer

from fewphoton.terminal import as_one_entry, inert

if TYPE_CHECKING:
    from fewphoton.client import Client
    from fewphoton.client.runs import RunCalls
    from fewphoton.schemas.base import Stored, Work
    from fewphoton.settings import Settings

T = TypeVar("T")
C = TypeVar("C", bound="RunCalls")
Url = Annotated[str, typer.Option(envvar="FEWPHOTON_URL", help="Where the service is.")]
DataDir = Annotated[Path | None, typer.Option(help="Where records are kept. Default: your data folder.")]
Json = Annotated[bool, typer.Option("--json", help="Print the API's reply in place of text.")]
LibraryId = Annotated[str | None, typer.Option("--library", help="A library's id or name. Default: your newest.")]
ModelId = Annotated[str | None, typer.Option("--model", help="A model's id or name. Default: your newest.")]
DesignId = Annotated[str | None, typer.Option("--design", help="A design's id or name. Default: your newest.")]
Metadata = Annotated[list[str] | None, typer.Option("--meta", metavar="KEY=VALUE", help="May be repeated.")]
Reason = Annotated[str, typer.Option(help="Why, for the record.")]
LocalTime = Annotated[datetime | None, typer.Option(help="In local time.", metavar="YYYY-MM-DD[THH:MM:SS]")]


def say(text: str = "", *, err: bool = False) -> None:
    """Users' text is printed as it is, without markup or terminal codes."""
    typer.echo(inert(text), err=err)


def fail(message: str) -> NoReturn:
    say(f"Error: {message}", err=True)
    raise typer.Exit(1)


def show(reply: T, as_json: bool, in_words: Callable[[T], Iterable[str]]) -> None:
    from pydantic_core import to_json

    if as_json:
        typer.echo(inert(to_json(reply, inf_nan_mode="null").decode()).encode())
    else:
        say("\n".join(map(as_one_entry, in_words(reply))))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    lines = [header, *([cell.replace("\n", " ") for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        yield "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()


def connected(url: str) -> AbstractContextManager["Client"]:
    """A client that shows a progress bar while it waits, and whose errors end the command with a message.

    Its records hold lists in place of arrays.
    """
    from fewphoton.client import Client

    return _connected(Client, url)


def connected_for_runs(url: str) -> AbstractContextManager["RunCalls"]:
    """The same with fewer calls and so a quicker start, for the commands that scripts give for every sample."""
    from fewphoton.client.runs import RunCalls

    return _connected(RunCalls, url)


@contextmanager
def _progress_bar() -> Iterator[Callable[["Work"], None]]:
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("")

    def advance(work: "Work") -> None:
        bar.update(task, description=f"{work.id} {work.status}", completed=100 * work.progress)
        (bar.start if work.status in ("queued", "running") else bar.stop)()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()


@contextmanager
def _connected(calls: type[C], url: str) -> Iterator[C]:
    from fewphoton.client import ServiceError

    try:
        with (
            _progress_bar() if sys.stderr.isatty() else nullcontext() as advance,
            calls(url, on_progress=advance, as_lists=True) as client,
        ):
            yield client
    except ServiceError as error:
        message = str(error)
        for field in error.fields:  # the service names its fields, which are options here
            message = message.replace(
                f"{field} must", f"--{field.removeprefix('run_settings.').replace('_', '-')} must"
            )
        fail(message)


@contextmanager
def configured(**given: Any) -> Iterator["Settings"]:
    """The service's settings, for a command on its own machine. A refusal ends the command with its message."""
    from pydantic import ValidationError

    from fewphoton.errors import RefusedError
    from fewphoton.settings import Settings

    try:
        settings = Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        fail(" ".join(f"{fault['loc'][0]}: {fault['msg']}." for fault in error.errors()))
    try:
        yield settings
    except (RefusedError, OSError) as error:
        fail(str(error))


def chosen(given: str | None, listing: Callable[..., Sequence["Stored"]], remedy: str, **filters: Any) -> str:
    """The id that was given, or else the newest record's."""
    if given:
        return given
    newest = listing(1, **filters)
    return newest[0].id if newest else fail(remedy)


def utc(local: datetime | None) -> str | None:
    return local.astimezone(UTC).isoformat() if local else None


def pairs(items: Sequence[str] | None) -> dict[str, str] | None:
    if not all("=" in item for item in items or ()):
        raise typer.BadParameter("Write each as KEY=VALUE.")
    return {key: value for key, _, value in (item.partition("=") for item in items)} if items else None


def weights(items: Sequence[str] | None) -> dict[str, float] | None:
    try:
        return {name: float(value) for name, value in (item.rsplit("=", 1) for item in items)} if items else None
    except ValueError:
        raise typer.BadParameter("Write each as NAME=NUMBER.") from None
