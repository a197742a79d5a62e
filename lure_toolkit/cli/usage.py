"""Help and usage errors in plain words, without the Python types that Typer prints."""

from typing import Any

import typer
from typer.core import TyperCommand

_PLACEHOLDERS = {"int": "INTEGER", "float": "NUMBER", "path": "PATH"}  # by Typer's name for a type
_PLAINER = {
    "Value error, ": "",
    "Input should be a valid": "it must be a valid",
    "Input should be": "it must be",
    ", unable to parse string as a number": "",
    ", unable to parse string as an integer": "",
}


class PlainCommand(TyperCommand):
    """A command whose usage reads ``lure denoise [OPTIONS] IN...``."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """Return the words of the usage line that follow the command's name."""
        return ["[OPTIONS]", *(_usage(p) for p in self.params if p.param_type_name == "argument")]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Write a row for each argument and each option."""
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        parameter: Any
        for parameter in self.get_params(ctx):
            label, text = parameter.get_help_record(ctx)
            if parameter.param_type_name == "argument":
                sections["Arguments"].append((_usage(parameter), parameter.help))
            else:
                kind = parameter.display_type(ctx)
                sections["Options"].append((label.replace(kind, _placeholder(kind)), text))
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parse as usual, and reword a complaint about a value."""
        try:
            return super().parse_args(ctx, args)
        except typer.BadParameter as error:
            for words, plainer in _PLAINER.items():
                error.message = error.message.replace(words, plainer)
            raise


def _usage(argument: Any) -> str:
    return argument.metavar + ("" if argument.nargs == 1 else "...")


def _placeholder(kind: str) -> str:
    if "|" in kind:  # choices
        return kind.strip("<>")
    return next((word for name, word in _PLACEHOLDERS.items() if name in kind.lower()), "TEXT")
