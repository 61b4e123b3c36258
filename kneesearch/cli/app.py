"""The application, and the arguments that several commands take."""

from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer(
    help="Ablation studies on knee radiographs that survive review.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"kneesearch {version('kneesearch')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, Option("--version", callback=show_version, help="Show the version.")] = False,
) -> None:
    """The options that come before a command."""


Overrides = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change any key of the spec.")]
Folder = Annotated[str, Argument(metavar="DIR", help="A sweep folder, or its s3:// prefix.")]
Address = Annotated[str | None, Option(metavar="URL", help="A cluster's Ray dashboard, as http://127.0.0.1:8265.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
