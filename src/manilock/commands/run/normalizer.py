"""Rewriting a run's command and settings in a form in which two runs can be compared."""

import hashlib
import os
from collections.abc import Mapping, Sequence

from manilock.commands.run.handover import PLACEHOLDER, pin_reference
from manilock.commands.run.mentions import (
    CONFIGURATION_ENDINGS,
    TOKEN,
    read_configurations,
)
from manilock.commands.shared.arguments import absolute
from manilock.commands.shared.run_settings import OUTPUT, without_named_seed, without_seed
from manilock.model.records import LOCAL_PREFIX
from manilock.model.secrets import REDACTED
from manilock.project.redact import Redactor
from manilock.project.relocation import relative_to
from manilock.scan.file_hashes import list_files


class Normalizer:
    """Replaces a run's data, inputs and outputs by their roles, and hashes hidden paths."""

    def __init__(
        self,
        roots: Mapping[str, str],
        inputs: Sequence[str],
        outputs: Sequence[str],
        seed: int | None,
        redactor: Redactor,
    ) -> None:
        self._roots, self._seed, self._redactor = roots, seed, redactor
        self._roles = {path: f"{{input:{index}}}" for index, path in enumerate(inputs)}
        self._roles |= dict.fromkeys(outputs, OUTPUT)

    def command(self, words: Sequence[str]) -> tuple[str, ...]:
        with_roles = list(map(self._with_roles, words))
        return tuple(map(self._with_hashes, with_roles, self._redactor.words(with_roles)))

    def setting(self, name: str, value: str) -> tuple[str, ...]:
        with_roles = self._with_roles(value)
        return (self._with_hashes(with_roles, self._redactor.value(name, with_roles)),)

    def configuration_hash(self, path: str) -> str | None:
        """Hash an input that is only configuration, without the seed and the run's paths."""
        texts = read_configurations(path, CONFIGURATION_ENDINGS)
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
        # A name without a rendition, such as "train", may equally be a setting of the program.
        if "@" in token and token in self._roots:
            return f"{{data:{token}}}"
        for name, root in sorted(self._roots.items(), key=lambda pair: -len(pair[1])):
            if (reference := pin_reference(name).match(token)) and TOKEN.fullmatch(token):
                return f"{{data:{name}}}{token[reference.end() :]}"
            if os.path.lexists(path) and (rest := relative_to(path, root)):
                return f"{{data:{name}}}" + ("" if rest == "." else f"/{rest}")
        return None

    def _with_hashes(self, word: str, redacted: str) -> str:
        # The hash of a word with a secret in it would let the secret be guessed.
        if LOCAL_PREFIX not in redacted or REDACTED in redacted:
            return redacted
        hashes = (_hash(text)[:12] for text in (word, without_seed(word, self._seed)))
        return f"{redacted}{{hash:{':'.join(hashes)}}}"


def _hash(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()
