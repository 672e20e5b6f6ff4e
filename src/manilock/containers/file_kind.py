"""What a file is, going by its first bytes and not by its name."""

import re

from manilock.containers.compression import codec_of, decompressed_start

#: Enough for a tar's first header, which bzip2 gives only after a whole block.
START_BYTES = 1 << 20

ZIP, TAR = "a zip archive", "a tar archive"
PARQUET, ARROW = "a Parquet file", "an Arrow file"
SEVEN_ZIP, RAR, AUDIO = "a 7z archive", "a RAR archive", "an audio file"
WEB_PAGE = "a web page (HTML)"
_XML, _JSON, _TEXT, _EMPTY = "an XML document", "JSON text", "plain text", "empty"
_ZEROS = "blank at its start"
#: What a download that has failed may have left in place of a file.
FAILED_DOWNLOADS = (WEB_PAGE, _XML, _JSON, _TEXT, _EMPTY)

AUDIO_START = re.compile(
    rb"(?s)(?:RIFF|RF64|FORM)....(?:WAVE|AIF)|fLaC|OggS|ID3|NIST_1A|caff|\.snd|#!AMR|....ftyp"
    rb"|\xff[\xe2\xe3\xf1-\xf3\xf9-\xfb]|\x1aE\xdf\xa3"
)
_KINDS = {
    TAR: rb"(?s).{257}ustar",
    ZIP: rb"PK(?:\x03\x04|\x05\x06|\x07\x08|00PK)",
    SEVEN_ZIP: rb"7z\xbc\xaf",
    RAR: rb"Rar!",
    PARQUET: rb"PAR1",
    ARROW: rb"(?s)ARROW1|\xff{4}...\0",
    AUDIO: AUDIO_START.pattern,
    "a PDF document": rb"%PDF-",
    _ZEROS: rb"\0{512}",
    WEB_PAGE: rb"(?is)[^\0]{0,1024}?<(?:!doctype html|html|head|body|title|h1)\b",
    _XML: rb"(?:\xef\xbb\xbf)?\s*<[?\w][^\0]*\Z",
    _JSON: rb'\s*\{\s*"',
    _TEXT: rb"[^\0-\x08\x0e-\x1f]+\Z",
    _EMPTY: rb"\Z",
}
_COMMANDS = {SEVEN_ZIP: "7z x", RAR: "unrar x"}


def file_kind(start: bytes) -> str | None:
    """Return what a file with this start is, in words that can follow "it is", if that is known."""
    kind = next((kind for kind, mark in _KINDS.items() if re.match(mark, start[:2048])), None)
    if kind == TAR or not (codec := codec_of(start)):
        return kind
    inside = decompressed_start(start, 2048)
    if codec_of(inside) and inside[257:262] != b"ustar":
        return "compressed twice"
    kind = file_kind(inside) if inside else None
    return kind if kind in (TAR, None) else f"{kind}, compressed with {codec}"


def unpacking_advice(kind: str | None) -> str:
    """Return how to get at the files of an archive that manilock does not read."""
    command = f" with `{_COMMANDS[kind]}`" if kind in _COMMANDS else ""
    return f"Unpack it{command}, and pin the folder"


def describe_impostor(start: bytes, expected: str) -> str | None:
    """Say what a file is instead of what its name promises, and what to do, if that is known."""
    kind = file_kind(start)
    if kind in (None, expected):
        return None
    if kind in (_EMPTY, _ZEROS):
        return f"it is {kind}, and not {expected}. Its download may not have finished: repeat it"
    if kind in _COMMANDS:
        return f"it is {kind}, which manilock does not read. {unpacking_advice(kind)}"
    if kind in FAILED_DOWNLOADS:
        return (
            f"it is {kind} that says {_gist(start)!r}, and not {expected}. A server may have sent "
            "it in place of the file: check the link, and whether it needs a login"
        )
    advice = "Decompress it first" if codec_of(start) else "Give it the extension of its kind"
    return f"it is {kind}, and not {expected}. {advice}"


def _gist(start: bytes) -> str:
    """Return a page's title, or else its first words."""
    text = start[:8192].decode(errors="replace")
    title = re.search(r"(?i)<title>([^<]+)", text)
    return " ".join((title[1] if title else re.sub(r"<[^<>]*>?", " ", text)).split())[:80]
