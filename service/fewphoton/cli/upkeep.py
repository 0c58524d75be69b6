"""Backups, archives and tokens. They work on the data folder itself, so they take access to its files."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from fewphoton.cli.common import DataDir, configured, say, table
from fewphoton.cli.words import counted

if TYPE_CHECKING:
    from fewphoton.store import Tokens

app = typer.Typer()
token = typer.Typer(help="Say who may use the service from the network.", no_args_is_help=True)
app.add_typer(token, name="token")


@app.command()
def backup(
    to: Annotated[Path | None, Argument(help="A new file, or a folder. Default: backups in the data folder.")] = None,
    data_dir: DataDir = None,
) -> None:
    """Copy every record into one checked file, even while the service runs."""
    from fewphoton import store

    with configured(data_dir=data_dir) as settings:
        say(str(store.back_up(settings.data_dir, to)))


@app.command()
def archive(
    to: Annotated[Path, Argument(help="A new file, or a folder. Choose another disk.")],
    before: Annotated[datetime, Option(help="In local time.", metavar="YYYY-MM-DD[THH:MM:SS]")],
    data_dir: DataDir = None,
) -> None:
    """Move old runs and maps into one checked file, and give their room back, even while the service runs."""
    from fewphoton import store

    with configured(data_dir=data_dir) as settings:
        moved = store.archive(settings.data_dir, before.astimezone(), to, lambda file: say(str(file)))
    runs, maps = counted(moved.runs, "run"), counted(moved.maps, "map")
    say(f"Moved {runs} and {maps}, and gave back {moved.freed_bytes / 1e6:,.1f} MB.", err=True)
    if not moved.shrinks:
        say("The rest of their room takes new records, and is given back when the service next starts.", err=True)
    say(
        "To read them: `fewphoton restore FILE --data-dir NEW_FOLDER`, and serve that folder on another port.", err=True
    )


@app.command()
def restore(file: Annotated[Path, Argument(exists=True, dir_okay=False)], data_dir: DataDir = None) -> None:
    """Put a backup in place, with the service stopped, or an archive in a new folder. Nothing is deleted."""
    from fewphoton import store

    with configured(data_dir=data_dir) as settings:
        aside = store.restore(settings.data_dir, file)
    say(f"Restored {file} in {settings.data_dir}. Its tokens hold only if they held there before.")
    if aside:
        say(f"The records that were there are in {aside}.")


@token.command()
def create(
    name: Annotated[str, Argument(help="A person or a program. Records name it as started_by.")],
    role: Annotated[Literal["read-only", "operator"], Option()] = "read-only",
    data_dir: DataDir = None,
) -> None:
    """Make a token and print it, this once."""
    with _tokens(data_dir) as (tokens, folder):
        say(tokens.create(name, role))
    say(f"This is the {role} token of {name} for {folder}. Keep it now: it cannot be shown again.", err=True)


@token.command("list")
def list_(data_dir: DataDir = None) -> None:
    """Show who has a token."""
    with _tokens(data_dir) as (tokens, _):
        rows = [[one.name, one.role, one.created_at[:10]] for one in tokens.all()]
    say("\n".join(table(["name", "role", "created"], rows)))


@token.command()
def revoke(name: str, data_dir: DataDir = None) -> None:
    """End a token at once, and the sign-ins made with it."""
    with _tokens(data_dir) as (tokens, _):
        tokens.revoke(name)
    say(f"Revoked the token of {name}.")


@contextmanager
def _tokens(data_dir: Path | None) -> Iterator[tuple["Tokens", Path]]:
    from fewphoton.store import Database, Tokens

    with configured(data_dir=data_dir) as settings, closing(Database(settings.data_dir, guest=True)) as database:
        yield Tokens(database), settings.data_dir
