"""Which library, model, design or batch a command means: by id, by name, or else the caller's newest."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from fewphoton.cli.common import fail, say

if TYPE_CHECKING:
    from fewphoton.client import Client
    from fewphoton.client.runs import RunCalls

_MOST_LISTED = 10


def is_id(given: str) -> bool:
    return bool(re.fullmatch(r"[a-z]+-[0-9a-f]{14}", given))


def _meant(kind: str, given: str | None, listing: Callable[..., Sequence[Any]], maker: str, **filters: Any) -> Any:
    """The newest of that name. With none, the caller's own newest, or else anyone's."""
    if given:
        named = listing(1, name=given, **filters)
        return named[0] if named else fail(f"There is no {kind} with the id or name {given!r}. See `fewphoton list`.")
    found = listing(1, mine=True, **filters) or listing(1, **filters)
    if not found:
        fail(f"There is no {kind} yet. Make one with `fewphoton {maker}`.")
    say(f"Using the {kind} {_called(found[0])}.", err=True)
    return found[0]


def _called(record: Any) -> str:
    return f"{record.name!r} ({record.id})" if record.name else str(record.id)


def library_id(client: "Client", given: str | None) -> str:
    return given if given and is_id(given) else str(_meant("library", given, client.libraries, "import").newest_id)


def model_id(client: "Client", given: str | None) -> str:
    return given if given and is_id(given) else str(_meant("model", given, client.models, "learn", status="done").id)


def batch_id(client: "Client", given: str | None) -> str:
    return given if given and is_id(given) else str(_meant("batch", given, client.batches, "batch new").id)


def design_id(client: "RunCalls", given: str | None, *, warn: bool = True) -> str:
    """Someone else's is never taken unasked: it may know other chemicals, and so give wrong names."""
    if (
        not given
        and not client.designs(1, mine=True, status="done")
        and (others := client.designs(_MOST_LISTED, status="done"))
    ):
        fail(f"You have no design of your own. Choose one with --design: {', '.join(map(_called, others))}.")
    design = (
        client.get_design(given)
        if given and is_id(given)
        else _meant("design", given, client.designs, "design", status="done")
    )
    if not given and design.replaced_by:
        say(f"It has been rebuilt, so {design.replaced_by} is used.", err=True)
        design = client.get_design(design.replaced_by)
    if warn and design.outdated:
        remedy = f"Use {design.replaced_by}" if design.replaced_by else f"Run `fewphoton rebuild --design {design.id}`"
        say(f"The design is out of date. {' '.join(design.outdated)} {remedy}.", err=True)
    return str(design.id)
