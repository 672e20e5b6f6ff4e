"""Recognising secrets by their names and shapes, to keep them out of committed files."""

import re

HIDDEN = "{secret}"

_SECRET = (
    r"(?:token|secret|passw(?:or)?d|passphrase|credentials?|authorization"
    r"|(?:api|access|secret|private|wandb)[-_.]?key)"
)
SECRET_NAME = re.compile(rf"(?i)(?:{_SECRET}|^-*auth|^--pass|_(?:auth|pass|pwd))$")
_SECRETS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"://[^/\s]+@", f"://{HIDDEN}@"),
        (r"(://[^\s?\"']+\?)[^\s\"']+", rf"\1{HIDDEN}"),
        (r"(?i)\b(bearer +|authorization: *\w+ +)[^\s\"']+", rf"\1{HIDDEN}"),
        (
            rf"(?i)({_SECRET}[\"']? *[=:] *|(?<!\S)--?[\w-]{{0,40}}{_SECRET} +)"
            r"(?:\"[^\"]*\"|'[^']*'|[^\s\"']+)",
            rf"\1{HIDDEN}",
        ),
        (r"\b(?:(?:hf|gh[pousr])_[A-Za-z0-9]{20,}|(?:github_pat_|sk-|glpat-)[\w-]{20,})", HIDDEN),
        (r"((?<!\S)(?:-u|--user)[ =]?[^\s:]+:)[^\s\"']+", rf"\1{HIDDEN}"),
        (r"\bAKIA[A-Z0-9]{16}\b", HIDDEN),
    ]
]


def redact_secrets(text: str) -> str:
    for pattern, replacement in _SECRETS:
        text = pattern.sub(replacement, text)
    return text
