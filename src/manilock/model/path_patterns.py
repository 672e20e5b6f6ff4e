"""What a machine's own path looks like: the roots that it starts at, and the home folders.

manilock hides such paths in two places, which are built from the same pieces:

- In the columns of a table (model/private_values.py). The result enters digests, so these patterns
  are fixed, and the text alone must decide. They ask for more of a path, since a cell such as the
  phoneme /a/ is data.
- In the text of records and reports (project/local_paths.py). No digest depends on that, so these
  patterns may improve. They take any root, since the caller can ask the file system about it.

A change to the shared pieces or to the column patterns changes digests, and needs a new reading
(`ReadingVersion` in model/rules.py).
"""

# The pieces that both share.
DRIVE_ROOT = r"[A-Za-z]:[/\\]"
_NETWORK_ROOT = r"\\\\"
_PARENT = r"\.\.[/\\]"
#: The folders in which Linux, macOS and Windows put their users' home folders.
_HOMES = "home|users|documents and settings"

# In columns.
_START = r"(?<![^\s\"'=,;:(\[|<>])"
_EDGE = r"[^\\/\s\"',;:|<>]"
# A folder's name may contain spaces, but neither begins nor ends with one.
_FOLDER = rf"(?:{_EDGE}(?:[^\\/\":|<>\n]*{_EDGE})?[\\/]+)"
_COLUMN_HOMES = rf"(?:{_HOMES}|home\w{{1,2}}|user)"
# Clusters also give each user a folder in /u, /scratch or /work.
_USER_FOLDERS = rf"(?:{_COLUMN_HOMES}|u|scratch|work)"
# A table may have been written on any machine, and may name files on yet another.
_COLUMN_ROOT = (
    r"(?:(?:file|s?ftp|ssh|scp|smb|nfs|rsync):/+(?:[^/\s]+/|(?<=/))|[\w.-]+@[\w.-]+:~?/?"
    rf"|(?<!:)//|/|{DRIVE_ROOT}+|{_NETWORK_ROOT}+)"
)
#: The folders of a private path in a cell, without the file's name.
COLUMN_FOLDERS = (
    rf"(?i){_START}(?:"
    # A user's own folder, whose name must be hidden although it comes last.
    rf"(?:{_COLUMN_ROOT}|(?:{_PARENT})+){_FOLDER}*?{_USER_FOLDERS}[\\/]+"
    rf"(?![^\\/\"]*{_EDGE}[\\/]+{_EDGE})[^\\/\",;|\n]+[\\/]*"
    # After a single folder a name must follow, because /a/ is a phoneme.
    rf"|{_COLUMN_ROOT}{_FOLDER}+(?={_EDGE})(?!\.(?!\w))"
    rf"|~(?:[a-z][\w.-]*)?[\\/]{_FOLDER}*(?={_EDGE})"
    rf"|(?:{_PARENT})+{_FOLDER}*?{_USER_FOLDERS}[\\/]+{_FOLDER}+"
    rf"|(?:{_EDGE}+[\\/]+)*?{_COLUMN_HOMES}[\\/]+{_FOLDER}+(?=[^\\/]*\.\w)"
    r")"
)

# In text.
#: A path starts a word, or follows a separator, a one-letter option such as -I, a shell's
#: default (:-), or the scheme of file:///a and sqlite:////a.
PATH_START = (
    r"(?:file://|(?<=:///)|(?<=:-)|(?<![^\s=])/(?=/\w)|(?<![\w/\\.~*})\]-])|(?<=^-\w)|(?<=\s-\w))"
)
#: The characters that end a path, for use inside a character class.
PATH_END = r"\s\"':;,|&<>()\[\]"
_TEXT_ROOT = (
    rf"(?:/(?![/\s])|{DRIVE_ROOT}(?!/)|{_NETWORK_ROOT}|~[A-Za-z_][\w.-]*[/\\]"
    rf"|(?:\.[/\\])?{_PARENT})"
)
#: A path in a command or a sentence, as group 1, up to its first space that is not escaped.
TEXT_PATH = (
    rf"(?:{PATH_START}|(?<=/)(?={_PARENT}))({_TEXT_ROOT}(?:\\ |(?<=\w)'(?=\w)|[^{PATH_END}])+)"
)
#: A home folder in a path, up to and including its user's name. /user/x is not one, since a record
#: would then lose the name of any file in a folder that is called "user".
HOME_FOLDER = rf"(?i)(?:^~[^/\\]+|[/\\](?:{_HOMES}|home[s\d]+)[/\\]+[^/\\]+)(?=[/\\]|$)"
