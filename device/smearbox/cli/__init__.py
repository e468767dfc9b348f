"""The `smearbox` command. Each subcommand is the function of that name in the module of that name."""

from importlib import import_module
from keyword import iskeyword
from typing import Any

import click

from smearbox.errors import SmearboxError


class Commands(click.Group):
    """Loads a subcommand only when it is called, and reports our own errors without a traceback."""

    def __init__(self, package: str, names: list[str], *, help: str) -> None:
        super().__init__(help=help, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
        self._package, self._names = package, names
        click.version_option(package_name="smearbox")(self)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return self._names

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name
        return getattr(import_module(f"{self._package}.{name}"), name) if cmd_name in self._names else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SmearboxError as error:
            raise click.ClickException(str(error)) from error


main = Commands(
    __name__,
    ["scan", "import", "compare", "serve", "bench", "doctor", "provision", "district", "administrator"],
    help="Count malaria parasites on a clinic's own microscope.",
)
