"""Which of its pins' data a run was handed, and its command in a form that two runs can compare."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

import msgspec

from manilock.commands.run.mentions import (
    CONFIGURATION,
    TOKEN,
    below,
    paths_in_command,
    paths_in_configuration,
    read_configurations,
)
from manilock.commands.shared.arguments import absolute
from manilock.commands.shared.locations import data_variable
from manilock.commands.shared.run_settings import OUTPUT, without_named_seed, without_seed
from manilock.model.lock import PinVersion
from manilock.model.records import LOCAL_PREFIX, TransformUse
from manilock.model.secrets import REDACTED
from manilock.project.redact import Redactor
from manilock.scan.file_hashes import list_files

PLACEHOLDER = re.compile(r"\{(data|audio):([^{}]*)\}")
_WILDCARD = re.compile(r"[*?%{$]")


class Access(msgspec.Struct, kw_only=True):
    """What a run was given of one pin, and what it loaded."""

    name: str
    pin: PinVersion
    #: Absolute paths in the pin's data, and the folders outside every pin that it was given too.
    paths: Collection[str] = ()
    other_folders: Collection[str] = ()
    #: Whether it was named by its placeholder or variable, and not by a path that may be chance.
    explicit: bool = False
    #: The folder that stood for `{audio:NAME}`.
    audio: str | None = None
    #: The ids that `load` read, without and with the transform.
    raw: set[str] = set()
    transformed: set[str] = set()
    own_transform: bool = False

    @property
    def is_read(self) -> bool:
        return bool(self.paths or self.audio or self.raw or self.transformed)

    def transform_use(self, applied: bool | None = None) -> TransformUse:
        """`applied` is what a score file shows, where there is one."""
        if applied is None:
            applied = bool(self.audio or (self.transformed and not self.raw))
        if not self.pin.transform:
            return "not applied"
        return "applied" if applied else "stated" if self.own_transform else "not applied"


class Handover:
    """Collects the paths that a run is given. `places` has each pin's location."""

    def __init__(self, places: Mapping[str, str]) -> None:
        self._places = places
        #: The run's scripts, inputs and outputs, which hand over no data even where they lie in it.
        self.ignored: set[str] = set()
        #: For each pin, the paths in its data that the run was given.
        self.paths: dict[str, set[str]] = {name: set() for name in places}
        #: The folders outside the pins that it was given too.
        self.other_folders: set[str] = set()
        #: The pins that were named by a placeholder or a variable.
        self.explicit: set[str] = set()

    def add_command(self, words: Sequence[str]) -> None:
        for token in dict.fromkeys(paths_in_command(words)):
            self._add(token, [os.getcwd()])

    def add_inputs(self, inputs: Iterable[str]) -> None:
        """A relative path in a configuration starts at the working folder, or else beside it."""
        for file, text in (pair for path in inputs for pair in read_configurations(path).items()):
            for token in dict.fromkeys(paths_in_configuration(text)):
                if not PLACEHOLDER.search(token):  # Nothing replaces it in a file.
                    self._add(token, [os.getcwd(), os.path.dirname(file)])

    def _add(self, token: str, bases: Sequence[str]) -> None:
        for name, root in self._places.items():
            if rest := _reference(name).search(token):
                self._add_to(name, _existing(root + token[rest.end() :]))
                self.explicit.add(name)
                return
        if PLACEHOLDER.search(token) or "\0" in token:
            return
        token = os.path.expandvars(token)
        paths = (_existing(os.path.join(base, os.path.expanduser(token))) for base in bases)
        # A word such as `*` or `$HOME` names no folder, although its start is the working one.
        path = None if _WILDCARD.match(token) else next(filter(None, paths), None)
        if not path or path in self.ignored:
            return
        inside = [self._add_to(name, path) for name in self._places]
        above = any(below(place, path) for place in (*self._places.values(), os.getcwd()))
        if not any(inside) and not above and os.path.isdir(path):
            self.other_folders.add(path)

    def _add_to(self, name: str, path: str | None) -> bool:
        root = self._places[name]
        if rest := path and below(path, root):
            self.paths[name].add(os.path.normpath(os.path.join(root, rest)))
        return bool(rest)


class Normalizer:
    """Names a run's data, inputs and outputs by their roles, and hidden paths by their hashes."""

    def __init__(
        self,
        places: Mapping[str, str],
        inputs: Sequence[str],
        outputs: Sequence[str],
        seed: int | None,
        redactor: Redactor,
    ) -> None:
        self._places, self._seed, self._redactor = places, seed, redactor
        self._roles = {path: f"{{input:{place}}}" for place, path in enumerate(inputs)}
        self._roles |= dict.fromkeys(outputs, OUTPUT)

    def command(self, words: Sequence[str]) -> tuple[str, ...]:
        named = list(map(self._with_roles, words))
        return tuple(map(self._with_hashes, named, self._redactor.words(named)))

    def setting(self, name: str, value: str) -> tuple[str, ...]:
        named = self._with_roles(value)
        return (self._with_hashes(named, self._redactor.value(name, named)),)

    def configuration_hash(self, path: str) -> str | None:
        """Hash an input that is only configuration, less the seed and the run's own files."""
        texts = read_configurations(path, CONFIGURATION)
        if not texts or len(texts) < len(list_files(path)):
            return None
        lines = (line for text in texts.values() for line in text.splitlines())
        return _hash("\n".join(without_named_seed(self._with_roles(x), self._seed) for x in lines))

    def _with_roles(self, word: str) -> str:
        option, equals, value = word.partition("=")
        if role := self._role(word):
            return role
        if role := equals and self._role(value):
            return option + equals + role
        return TOKEN.sub(lambda match: self._role(match[0]) or match[0], word)

    def _role(self, token: str) -> str | None:
        if not token or "\0" in token or PLACEHOLDER.search(token):
            return None
        if role := self._roles.get(path := absolute(token)):
            return role
        for name, root in sorted(self._places.items(), key=lambda pair: -len(pair[1])):
            if (found := _reference(name).match(token)) and TOKEN.fullmatch(token):
                return f"{{data:{name}}}{token[found.end() :]}"
            if os.path.lexists(path) and (rest := below(path, root)):
                return f"{{data:{name}}}" + ("" if rest == "." else f"/{rest}")
        return None

    def _with_hashes(self, word: str, redacted: str) -> str:
        # The hash of a word with a secret in it would let the secret be guessed.
        if LOCAL_PREFIX not in redacted or REDACTED in redacted:
            return redacted
        hashes = (_hash(text)[:12] for text in (word, without_seed(word, self._seed)))
        return f"{redacted}{{hash:{':'.join(hashes)}}}"


def _reference(name: str) -> re.Pattern[str]:
    """Match a pin's placeholder, or its variable in any syntax."""
    variable = rf"\$?\{{?(?<!\w){data_variable(name)}(?!\w)[}}%]?"
    return re.compile(rf"\{{data:{re.escape(name)}\}}|{variable}")


def _existing(path: str) -> str | None:
    """Return the path if it is there, or the folder that a pattern such as wav/*.wav starts in."""
    if not os.path.exists(path) and (wildcard := _WILDCARD.search(path)):
        path = os.path.dirname(path[: wildcard.start()])
        if os.path.normpath(path) == os.getcwd():
            return None
    return os.path.normpath(path) if os.path.exists(path) else None


def _hash(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()
