"""Shell completion, where click's own falls short."""

import click
from click.shell_completion import BashComplete, CompletionItem, add_completion_class

from manilock.cli.common import pin_names


@add_completion_class
class _Bash(BashComplete):
    """Bash cuts words at `@`, so read whole ones from the line, and answer for its piece, $2."""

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


def pins_or_paths(
    context: click.Context, parameter: click.Parameter, start: str
) -> list[CompletionItem]:
    """Offer the pins that fit, and leave it to the shell where none does."""
    pins = [CompletionItem(name) for name in pin_names(context, parameter, start)]
    return pins or [CompletionItem(start, type="file")]
