"""A run's or a map's options on the command line, made from their one declaration."""

from functools import cache
from inspect import Parameter, Signature
from pkgutil import resolve_name
from typing import Annotated, Any, get_type_hints

import typer
from typer.core import TyperCommand

from fewphoton.cli.common import Metadata, pairs


@cache
def _parameters(of: str) -> list[Any]:
    """Made only for a command that has them, since the schemas are slow to load."""
    options = resolve_name(f"fewphoton.schemas.{of}")

    def declared() -> None:
        """Stands for a command with these options, from which typer makes them."""

    kinds, listed = get_type_hints(options), []
    for name, field in options.model_fields.items():
        flag = name.replace("_", "-")
        option = typer.Option(f"--{flag}" + f"/--no-{flag}" * (kinds[name] is bool), help=field.description)
        kind, default = (Metadata, None) if name == "metadata" else (Annotated[kinds[name], option], field.default)
        listed.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=kind))
        declared.__annotations__[name] = kind
    declared.__signature__ = Signature(listed)  # type: ignore[attr-defined]
    (app := typer.Typer(add_completion=False)).command()(declared)
    return list(typer.main.get_command(app).params)


class WithRunOptions(TyperCommand):
    """The command finds those that were given in its context's `obj`, as keywords for `Client.measure` or `monitor`."""

    of = "run_options:RunOptions"

    def get_params(self, ctx: Any) -> list[Any]:
        return [*_parameters(self.of), *super().get_params(ctx)]

    def invoke(self, ctx: Any) -> Any:
        options = {parameter.name: ctx.params.pop(parameter.name) for parameter in _parameters(self.of)}
        ctx.obj = {name: value for name, value in options.items() if ctx.get_parameter_source(name).name != "DEFAULT"}
        if "metadata" in ctx.obj:
            ctx.obj["metadata"] = pairs(ctx.obj["metadata"])
        return super().invoke(ctx)


class WithMapOptions(WithRunOptions):
    """The same for `Client.map`."""

    of = "maps:MapOptions"


class WithRunSettings(WithRunOptions):
    """The same for the run settings of a design or a batch."""

    of = "run_options:Settable"
