"""Recognise secrets by their names and shapes, so that they stay out of committed files.

There are three rules for the parameters of a URL, since each use can afford to lose different ones:

- A source's address loses every parameter that is not known to be harmless (`strip_url_secrets`).
- A command loses its whole query (`redact_secrets` with `strict`).
- Other text loses only the parameters that are named like a secret, since the rest tell values
  apart (`redact_secrets`). A table's cell also loses long random ones (`redact_url_signatures`).
"""

# A table's columns pass through `is_secret`, `redact_secrets` and `redact_url_signatures` on their
# way into a digest. A change to what these return changes digests, and so needs a new reading
# (`ReadingVersion` in model/rules.py). tests/model/test_private_values.py pins their output.

import re
from urllib.parse import urlsplit, urlunsplit

REDACTED = "{secret}"

_ENDINGS = (
    r"(?:token|secret|pass(?:w(?:or)?d|phrase)?|pwd|credentials?|auth(?:orization)?|keys?|cookie|pat"
    r"|signature|sig|pw|jwt|bearer|creds)"
    r"(?:[-_]?\d{1,2}|[-_][a-z]{1,12})?"
)
_MAY_NAME_SECRET = re.compile(rf"(?i){_ENDINGS}$")
#: Names that alone show a secret, with "_" between their words.
SECRET_NAME = re.compile(
    r"(?i)(?:token|secret|passw(?:or)?d|passphrase|credentials?|authorization|^auth"
    r"|_(?:auth|pass|pwd)|(?:api|access|secret|private|wandb|account)[-_.]?key)$"
)
#: A secret's name and one more word, as in API_KEY_OPENAI. Only the value tells if it is one.
QUALIFIED_NAME = re.compile(
    r"(?i)(?:^|[-_.])(?:token|secret|password|(?:api|access)[-_]?key)[-_]"
    r"(?!(?:file|path|dir|name|type|list|model|hash|id)s?$)[a-z]+$"
)
_ORDINARY_NAME = re.compile(
    r"(?:^|_)(?:(?:pad|bos|eos|sos|unk|sep|cls|mask|blank|start|end|stop|max|min|per|delimiter)"
    r"_token|(?:low|high|band|first|second|single|one|two|multi|forward)_pass|no_auth)$"
)
_FIELD = (
    r"(?:sort|group|join|primary|cache|column|index|id|utt|name|file|filename|path|label|class"
    r"|score|audio|wav|text|speaker|spk|attack|split|input|output|target|feature|feat|metric"
    r"|monitor|state|dict|model|data|loss|eer|cm|asv|trial)s?"
)
_FIELD_KEY = re.compile(rf"(?:^|_){_FIELD}_key$")
_FIELD_VALUE = re.compile(rf"(?i){_FIELD}(?:[-_.]{_FIELD})*|train|dev|test|eval|\d{{1,3}}")
_IDENTIFIER = re.compile(r"(?:[A-Za-z]{1,14}+\d{0,2}+(?:[-_., ]|$)){1,4}")
_FILE = re.compile(r".*[/\\].*|.*\.(?:txt|[ct]sv|jsonl?|ya?ml|lst|scp|pem|key|parquet|gz)")
_RANDOM = re.compile(
    r"(?<![A-Za-z0-9])(?=[A-Za-z0-9]{12})(?:[A-Za-z]*\d+[A-Za-z]+\d|[A-Za-z0-9]{20}"
    r"|(?:[a-z0-9]*+[A-Z]++[a-z]){3})"
)
_NO_VALUE = re.compile(r"(?i)|true|false|none|null|\$\{?\w+\}?|\$\{oc\.env:\w+\}")

_SETTING = re.compile(
    rf"""(?<![\w.-])(?P<name>[\w.-]{{0,80}}?{_ENDINGS})"""
    r"""(?P<separator>\\?["']? *[=:] *| +(?!--))"""
    r"""(?=(?P<value>\\"[^"]*"|"(?:[^"\\]|\\.)*"|'[^']*'|\{[^\s{}]*\}(?![^\s"',;&}])"""
    r"""|(?:(?![,;&] ?[\w.-]+[=:]|[,;}\]]+(?:\s|$))[^\s"'])+))""",
    re.IGNORECASE,
)
_ANY_SETTING = re.compile(rf"(?i){_ENDINGS}[\\\"' =:]")
_AUTH_SCHEME = re.compile(r"(?i)\b(bearer +|authorization: *\w+ +)([^\s\"']+)")
_WORD = re.compile(r"\W*[^\W\d_]{1,15}\W*")
_USER_OPTION = re.compile(r"((?<!\S)(?:-u|--user)[ =]?[^\s:]+:|\bsshpass +-p *)[^\s\"']+")
MYSQL_CLIENT = r"(?:mysql|mariadb)(?:-?(?:dump|admin|import|sh))?"
_DATABASE_PASSWORD = re.compile(
    rf"""(\b{MYSQL_CLIENT}(?: +[^\s;|&]+)*? +-p)(?:'[^']*'|"[^"]*"|[^\s"']+)"""
)
_USER_INFO = re.compile(r"://(?:[^/\s?]+|[^/\s:@]*:(?!\d+[/?])[^\s@]+)@")
_QUERY = re.compile(r"(://[^\s?\"']+\?)([^\s\"']+)")
_SECRET_PARAMETER = re.compile(
    r"(?i)x-(?:amz|goog)-.*|code|policy|hmac|jwt|sid|ticket|access|key-pair-id"
    r"|.*(?:token|key|keyid|accessid|sig|signature|secret|credential|session(?:_?id)?|auth)"
)
# A URL's parameter with a long random value, unless it names what the URL stands for.
_SIGNATURE = re.compile(
    r"(?i)([?&#](?!(?:v|\w*id|list|file|\w*name|path|rev|revision)=)\w+=)"
    r"(?=[^&#\s]*\d)[\w%+/=~-]{24,}(?![^&#\s\"'])"
)
_TOKEN = re.compile(
    r"(?<![A-Za-z0-9])(?:(?:hf|gh[pousr]|gsk|npm|r8|sk|api_org|[sr]k_(?:live|test))_[A-Za-z0-9]{20,}"
    r"|(?:github_pat_|glpat-|xox[abeprs]-|xapp-|pypi-Ag|ya29\.|dckr_pat_|nvapi-|hvs\.)[\w.-]{16,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{30,}|dapi[0-9a-f]{32}|SG\.[\w-]{16,}\.[\w-]{16,}"
    r"|eyJ[\w-]{5,}\.[\w-]{2,}(?:\.[\w-]*)+|(?P<sk>sk-[\w-]{20,}))"
    r"|(?<=hooks\.slack\.com/services/)[\w/]+|(?<=discord\.com/api/webhooks/)[\w/-]+"
    r"|(?<=wandb login )\w{40,}|(?<=\w:)[^\s:]+(?=@tcp\()"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*-----|\Z)"
)


# Any other parameter of a URL may be a credential.
_HARMLESS_PARAMETERS = frozenset(
    {"confirm", "dl", "download", "export", "file", "filename", "files", "format", "id", "inline"}
    | {"isallowed", "name", "path", "raw", "ref", "revision", "sequence", "version"}
)


def strip_url_secrets(url: str) -> str:
    """Drop a URL's user, password, fragment and any parameter that may be a credential."""
    parts = urlsplit(url)
    query = [
        pair
        for pair in parts.query.split("&")
        if pair.partition("=")[0].lower() in _HARMLESS_PARAMETERS
    ]
    host = parts.netloc.rpartition("@")[2]
    return urlunsplit((parts.scheme, host, parts.path, "&".join(query), ""))


def is_secret(name: str, value: str) -> bool:
    """Tell whether an option, variable or setting of this name holds a secret."""
    if not _MAY_NAME_SECRET.search(name) or _NO_VALUE.fullmatch(value):
        return False
    name = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).lower()
    name = re.sub(r"(?:_?\d+|_base|_dev|_prod)$", "", name)
    name = re.sub(r"(?<=access_key)_id$|(?:(?<=api_key)|(?<=apikey))s$", "", name)
    last_word = name.rpartition("_")[2]
    if SECRET_NAME.search(name) or last_word in ("pass", "pwd", "cookie", "jwt", "bearer"):
        return not _ORDINARY_NAME.search(name)
    if last_word in ("pw", "creds"):
        # The first also stands for a loss's positive weight, and the second may be a file.
        return not (re.fullmatch(r"[\d.]{1,5}", value) or _FILE.fullmatch(value))
    if last_word != "key":
        return (
            (last_word in ("pat", "keys", "sig", "signature") or bool(QUALIFIED_NAME.search(name)))
            and "." not in value
            and bool(_RANDOM.search(value))
        )
    # In speech research a key is as often a file of labels, or the name of a column.
    if _FILE.fullmatch(value):
        return (
            bool(_RANDOM.search(value) or value.endswith("=") or "+" in value) and "." not in value
        )
    return bool(_RANDOM.search(value)) or not (
        (_FIELD_KEY.search(name) and _IDENTIFIER.fullmatch(value)) or _FIELD_VALUE.fullmatch(value)
    )


def redact_secrets(text: str, strict: bool = False) -> str:
    """Replace the secrets in `text` by `{secret}`, leaving prose and ordinary URL parameters.

    `strict` is for commands: it hides all of a URL's query, and the word after "password:" too.
    """
    if "://" in text:
        text = _USER_INFO.sub(f"://{REDACTED}@", text)
        text = _QUERY.sub(lambda m: m[1] + (REDACTED if strict else _redact_query(m[2])), text)
    # Slovak voices are named like sk-SK-ViktoriaNeural.
    text = _TOKEN.sub(lambda m: m[0] if m["sk"] and not _RANDOM.search(m[0]) else REDACTED, text)
    if " " in text or ":" in text:
        text = _AUTH_SCHEME.sub(
            lambda m: m[0] if not strict and _WORD.fullmatch(m[2]) else m[1] + REDACTED, text
        )
        text = _USER_OPTION.sub(rf"\1{REDACTED}", text)
    if strict:
        text = _DATABASE_PASSWORD.sub(rf"\1{REDACTED}", text)
    return _redact_settings(text, strict) if _ANY_SETTING.search(text) else text


def redact_url_signatures(text: str) -> str:
    """Hide the long random parameters of URLs, whatever they are called."""
    return _SIGNATURE.sub(rf"\1{REDACTED}", text) if "://" in text else text


def _redact_query(query: str) -> str:
    def redact(parameter: str) -> str:
        name, equals, value = parameter.partition("=")
        secret = _SECRET_PARAMETER.fullmatch(name) or is_secret(name, value)
        return REDACTED if secret or (not equals and _RANDOM.search(name)) else parameter

    return "&".join(map(redact, query.split("&")))


def _redact_settings(text: str, strict: bool) -> str:
    parts, end = [], 0
    for match in _SETTING.finditer(text):
        name, separator, value = match.group("name", "separator", "value")
        if match.start() < end or (separator.isspace() and not name.startswith("-")):
            continue
        is_prose = (separator == ": " and name.isalpha() and _WORD.fullmatch(value)) or (
            name.lower() in ("key", "pass", "token", "auth") and len(value) < 5
        )
        if is_secret(name, value.strip("\\\"'")) and (strict or not is_prose):
            parts += [text[end : match.end()], REDACTED]
            end = match.end("value")
    return "".join(parts) + text[end:]
