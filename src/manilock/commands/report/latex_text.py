"""Plain text as LaTeX that prints it, whatever its characters, and that needs no package."""

import re
import unicodedata

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "{}$&#%_"}
    # After \\ or \item these would start an argument.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        letter: f"$\\{name}$"
        for letter, name in zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK.split(), strict=True)
    }
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
        "…": r"\dots{}",
        "\N{EN DASH}": r"\textendash{}",
        "\N{EM DASH}": r"\textemdash{}",
        "\N{MULTIPLICATION SIGN}": r"$\times$",
        "→": r"$\rightarrow$",
    }
)
_LIGATURE = re.compile(r"([-',])(?=\1)")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
#: What pdfLaTeX prints in its default fonts, beyond ASCII.
_LATIN = frozenset(
    "ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝßàáâãäåæçèéêëìíîïñòóôõöøùúûüýÿ"
    "ĀāĂăĆćČčĎďĒēĖėĚěĞğĪīİŁłŃńŇňŌōŐőŒœŘřŚśŞşŠšŢţŤťŪūŮůŰűŹźŻżŽž“”°µ§©"
    "\N{LATIN SMALL LETTER DOTLESS I}\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}"
)
# TeX cannot hyphenate a hash or an address.
_LONG_RUN = re.compile(r"([0-9a-f]{8}(?=[0-9a-f]{8})|/(?=\w)|\\_)")


def escape_latex(text: str) -> str:
    """Return LaTeX that prints `text` as it is."""
    escaped = _LIGATURE.sub(r"\1{}", unicodedata.normalize("NFC", text).translate(_ESCAPES))
    return _NOT_ASCII.sub(lambda match: _printable(match[0]), escaped)


def with_breaks(latex: str) -> str:
    """Let escaped text break within hashes, addresses and file names."""
    return _LONG_RUN.sub(r"\1\\allowbreak{}", latex)


def _printable(character: str) -> str:
    """Leave another script to XeLaTeX and LuaLaTeX. pdfLaTeX would stop, so it prints the code."""
    if character in _LATIN:
        return character
    return rf"\ifdefined\Umathcode {character}\else{{[U+{ord(character):04X}]}}\fi{{}}"
