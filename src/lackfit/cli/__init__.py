"""The `lackfit` command. Nothing slow is imported until the arguments have been read."""

import os
from collections.abc import Sequence

from lackfit.cli.console import interrupted, plain_console, say
from lackfit.cli.options import parser
from lackfit.errors import LackfitError

_BAD_INPUT = 2


def main(words: Sequence[str] | None = None) -> int:
    """The exit status: 0, or 1 for a problem under --strict, or 2 for bad input."""
    try:
        with plain_console():
            options = parser().parse_args(words)
            if options.command == "datasets":
                from lackfit.cli.sources import list_datasets

                list_datasets(options.name)
                return 0
            from lackfit.cli.commands import run

            is_sound = run(options)
            return int(options.strict and not is_sound)
    except LackfitError as error:
        say(f"error: {error}")
    except MemoryError:
        say("error: The model does not fit in memory. Check that no identifier is a fixed effect, or use fewer rows.")
    except KeyboardInterrupt:
        from lackfit.threads import long_calls

        if long_calls():  # A normal exit would wait for them.
            os._exit(interrupted())
        return interrupted()
    return _BAD_INPUT
