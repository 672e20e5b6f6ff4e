"""Shell completion of pin names."""

from typing import Any

import click
from click.shell_completion import BashComplete, CompletionItem, add_completion_class

import manilock


@add_completion_class
class _Bash(BashComplete):
    """Bash splits words at `@`. Read the full word from the line, and complete its part, $2."""

    source_template = """\
%(complete_func)s() {
    local line=${COMP_LINE:0:COMP_POINT} words word kind value
    IFS=' ' read -a words <<<"$line."
    word=${words[-1]%%.}
    word=${word##*=}
    while IFS=, read -r kind value; do
        case $kind in
            dir) compopt -o dirnames ;;
            file) compopt -o default ;;
            plain) [[ $value == "$word"* ]] && COMPREPLY+=("${value:${#word}-${#2}}") ;;
        esac
    done < <(COMP_WORDS=$line COMP_CWORD=$((${#words[@]} - 1)) %(complete_var)s=bash_complete "$1")
}
complete -o nosort -F %(complete_func)s %(prog_name)s
"""


def pin_names(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    """Offer the pins whose names begin with `start`."""
    try:
        overview: Any = manilock.show(project=context.params.get("project"))
    except manilock.ManilockError:
        return []
    return [pin.name for pin in overview.pins if pin.name.startswith(start)]


def pins_or_paths(
    context: click.Context, parameter: click.Parameter, start: str
) -> list[CompletionItem]:
    """Offer the pins that match. If none does, let the shell offer paths."""
    pins = [CompletionItem(name) for name in pin_names(context, parameter, start)]
    return pins or [CompletionItem(start, type="file")]
