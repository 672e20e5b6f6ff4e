"""What any command may print: a JSON document, or an error."""

import json

import msgspec
from click import style

from manilock.text import escape_controls


def format_json(result: object) -> bytes:
    try:
        return msgspec.json.encode(result)
    except UnicodeEncodeError:
        # A file name that is not UTF-8 can only be written with escapes.
        return json.dumps(msgspec.to_builtins(result)).encode()


def format_error(message: str, exit_status: int) -> str:
    word = style("Refused:" if exit_status == 1 else "Error:", fg="red", bold=True)
    return word + " " + "\n".join(map(escape_controls, message.split("\n")))
