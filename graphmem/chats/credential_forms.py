"""Finds credentials in a text: by their shapes, after their names, and where programs take them."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module

from graphmem.chats.credential_names import FOREIGN_NAME, HINT, is_secret_name

HIDDEN = "[secret]"
Span = tuple[int, int]
_LOOKED_BACK = 300

# Those of detect-secrets' detectors whose patterns match a credential, and hardly anything else.
_DETECTORS = {
    "aws": "AWSKeyDetector",
    "azure_storage_key": "AzureStorageKeyDetector",
    "discord": "DiscordBotTokenDetector",
    "github_token": "GitHubTokenDetector",
    "gitlab_token": "GitLabTokenDetector",
    "jwt": "JwtTokenDetector",
    "mailchimp": "MailchimpDetector",
    "pypi_token": "PypiTokenDetector",
    "sendgrid": "SendGridDetector",
    "slack": "SlackDetector",
    "square_oauth": "SquareOAuthDetector",
    "stripe": "StripeDetector",
    "telegram_token": "TelegramBotTokenDetector",
    "twilio": "TwilioKeyDetector",
}
# Shapes that it lacks. Any long word is held against all of them, which is quicker than searching for each.
_SHAPES = (
    r"\b(?:[sr]k[-_]|AIza|ya29\.|hf_|gsk_|xai-|pplx-|npm_|whsec_|github_pat_|gh[pousr]_|xox[a-z]-|xapp-)"
)
_LONG_WORD = re.compile(r"[\w\-+/=.:]{16,}", re.ASCII)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY.*?(?:-----END [A-Z ]{0,40}-----|\Z)", re.DOTALL
)

PLAIN_WORD = re.compile(r"[A-Z]?[a-z]+(?:n't)?|[A-Z]+")
NO_VALUE = re.compile(
    r"(?i:null|none|nil|undefined|true|false|str|string|int|bool|bytes|optional|any|required)"
    r"|\$[A-Z_]+\b.*|\$[{(].*|\{\{.*|\{[a-z_][\w.]*\}|%s|<.*>|[*.…|>=-]+|\[secret.*",
    re.DOTALL,
)
# What follows `password =` in code, where it only says where the password comes from.
_EXPRESSION = re.compile(
    r"(?:self|this|cls|os|process|settings|config|request|args|options|var|env|secrets)\.[\w.]+(?![^\s,;)])"
    r"|[A-Za-z_][\w.]*(?:\((?:[()\"'*]|[a-z_][\w.]*[,)=\[(]|\s|$)|\[(?:[\"']|[\w:-]+\]))"
)

_Q = r"""\\?["'`]"""
_BLANK = r"[ \t]{0,80}+"
_QUOTED = rf"""(?:[A-Z]\w{{0,20}}\((?:default=)?|[bru@])?(?P<quote>\"\"\"|'''|{_Q})(?!(?P=quote))
    (?:(?:Bearer|Basic|Token)\ )?+(?P<quoted>(?:(?!(?P=quote))(?:\\.|.)){{1,4000}}+)"""
# A `&` or `;` ends it where another setting or command follows, and a `,` where another argument does.
_BARE = r"""(?P<bare>(?![{\[(=])(?:[^\s"'`&,;\\]|[&,;](?![\s&"']|$|[\w\ ]{1,30}=)|\\(?![nrt"'\s]))++)"""
_VALUE = rf"(?:{_QUOTED}|(?:(?:Bearer|Basic|Token)\ )?+{_BARE})"
_TYPE = r"(?::\ ?[\w.\[\]|&'\ ]{1,40}?|\ string|\[\d*\])"


def _pattern(text: str, flags: int = 0) -> re.Pattern[str]:
    return re.compile(text, re.VERBOSE | re.MULTILINE | flags)


# Each is tried where a credential's name ends, and the first that matches decides.
_AFTER_A_NAME = [
    # YAML's and TOML's texts of several lines.
    _pattern(r":\ [|>][+-]?\r?\n(?P<indent>\ {1,80}+)(?P<quoted>.+(?:\n(?P=indent).+){0,200})"),
    _pattern(rf"{_BLANK}={_BLANK}(?:\"\"\"|''')\r?\n(?P<quoted>[^\"']{{1,4000}}?)\s*[\"']"),
    # A name and a value as two fields: Kubernetes, Terraform, .NET and HTTP archives.
    _pattern(rf"(?:{_Q})?,?(?:\s|\\n){{1,80}}+(?:{_Q})?[Vv]alue(?:{_Q})?{_BLANK}[:=]{_BLANK}{_VALUE}"),
    _pattern(rf"\"\ \{{[^{{}}]{{0,200}}?default{_BLANK}={_BLANK}{_QUOTED}"),
    _pattern(r"\"?(?:\ [^<>\n]{0,100})?>(?:<!\[CDATA\[)?(?P<quoted>(?!\{)[^<>\n]{1,4000}?)(?:\]\]>)?</"),
    # A pair of user and password, a list, and ODBC's braces.
    _pattern(rf"{_BLANK}[=(]{_BLANK}\w{{0,30}}\(?{_Q}[^\"'\n]{{0,100}}{_Q},{_BLANK}{_QUOTED}{_Q}\)"),
    _pattern(
        rf"(?:{_Q})?{_BLANK}[:=]{_BLANK}\[\s{{0,80}}{_Q}(?P<quoted>[^\[\]]{{1,4000}}?){_Q},?\s{{0,80}}\]"
    ),
    _pattern(r"=\{(?P<quoted>[^{}\n]{1,200})\}(?=;)"),
    # An assignment, perhaps with a type, in an index, or in bold.
    _pattern(rf"{_TYPE}{_BLANK}={_BLANK}{_QUOTED}"),
    _pattern(rf"(?:{_Q})?\]?\*{{0,2}}{_BLANK}(?::=|=>|\?=|:(?!:)|=(?!=)|：)(?:\*\*)?{_BLANK}{_VALUE}"),
    # A value alone on the next line, unless that may be a statement or a docstring.
    _pattern(
        r"\ ?[:=]\r?\n[ \t]{1,80}+(?:-\ )?[\"']?"
        r"(?P<quoted>(?=[^\s\"']*\d)[^\s\"':=(]{6,4000})[\"';,]*\r?$"
    ),
    # A setter's argument, and a table's next cell.
    _pattern(rf"\({_QUOTED}"),
    _pattern(rf"\*{{0,2}}{_BLANK}\|{_BLANK}`?(?P<bare>(?=[^\s|]*\d)[^\s|`]{{4,200}})`?{_BLANK}\|"),
]
# None of those matches in plain prose, which spares trying them.
_WORD_FOLLOWS = re.compile(r" (?!string|[Vv]alue)\w+(?![\w=:])")
_TAKES_NAME_AND_VALUE = re.compile(r"(?i)(?:env|default|environ\.get|define|put|set|property|header)\(\\?.$")
_SETTERS = ("ENV ", "config set ", "configure set ", "setx ", "setenv ")
_NETRC = re.compile(r"login \S+\s+$")
_SECOND_ARGUMENT = _pattern(rf"{_Q},{_BLANK}(?:default=)?{_QUOTED}")
_OPTION = _pattern(rf"(?:[ \t]{{1,80}}+|{_Q},\ ?(?={_Q}))(?![-<>|]){_VALUE}")
_PROSE = _pattern(
    rf"(?:\ (?:for|of|on)(?:\ [\w.@-]{{1,40}}){{1,3}})?"
    rf"(?:(?P<verb>\ (?:is|was|to))|\ -)?:?[ \t]{{1,80}}+{_VALUE}"
)
# A shell's folder and its command, a test's verdict, the verb, and a link to reset a password.
_OTHER_MEANINGS = re.compile(
    r"(?:OLD)?PWD=/|pwd: |PASS[: ](?! ?=| ?\w*\d\w*(?:\n|$))"
    r"|(?i:pass (?:[\"'\d]|to |is )|password(?: is)?:? https?://)"
)
_REST_OF_LINE = _pattern(r"(?:(?!\s\#|\\[nr])[^\r\n\"'`]){0,4000}")
_NAME_ENDS = re.compile(r"[\w-]{0,60}+", re.ASCII)
# It reads backwards. "API key" and its like are one name.
_NAME_STARTS = re.compile(r"(?:yek (?=ipa|terces|ssecca|etavirp|esnecil))?[\w-]*+", re.ASCII)

# A list's item that has its value before its name, as a YAML or JSON writer may order them.
_VALUE_BEFORE = _pattern(
    rf"(?:-\ |\{{\s*)(?:{_Q})?value(?:{_Q})?:{_BLANK}{_VALUE}(?:{_Q})?,?\s+"
    rf"(?:{_Q})?(?:name|key)(?:{_Q})?:{_BLANK}(?:{_Q})?\Z"
)
_FOREIGN_IN_ASCII, _FOREIGN = re.compile(FOREIGN_NAME), re.compile(FOREIGN_NAME, re.IGNORECASE)
# What is ordinary prose there cannot be told, so a value must be assigned in quotes, or have a digit.
_AFTER_A_FOREIGN_NAME = _pattern(
    rf"(?:{_Q})?{_BLANK}[:=：]{_BLANK}{_QUOTED}"
    rf"|(?:\ (?:ist|lautet|is|est|es|é|to|je|är|er|on|-|—)\b|[是为為は는])?{_BLANK}[:=：]?{_BLANK}[\"'`]?"
    r"(?P<bare>(?=[!-~]{0,100}\d)(?!https?:)(?:(?![\"'`,;&])[!-~]){4,200})"
)

_COMMAND = r"(?:[^\n|;&]{0,300}?\ )?"
_ARGUMENT = rf"(?![-<>|]){_VALUE}"
_PIPED = r"""["']?(?=[^\n|]{1,200}+\|)(?P<quoted>[^\n|]+?)["']?\ ?\|"""
# Each is tried only where its first, simpler part is found. That is quickest if it starts with a letter.
_PLACES = [
    (re.compile(anchor), _pattern(rest))
    for anchor, rest in (
        ("://", r"[^\s:/@]{0,200}:(?!\d+(?:[/?]|$))(?P<quoted>[^\s\"']{1,200})@(?=[\w\[/$])"),
        ("://", r"(?P<quoted>(?=[A-Za-z_-]*\d)[\w-]{14,200})@"),
        (r"[?&](?:sig|key|signature|x-amz-signature)=", r"(?P<quoted>(?=[A-Za-z]*\d)[\w%+/=-]{12,4000})"),
        (r":(?=[^\s:]{1,200}@(?:tcp|unix)\()", r"(?P<quoted>\S+)@(?:tcp|unix)\("),
        (r":(?:5432|6432):", r"[^\s:]{1,64}:[^\s:]{1,64}:(?P<quoted>[^\s\"']{1,200})"),
        (r"bearer ", r"(?P<bare>(?=[A-Za-z]*[\d_-])[\w.~+/=-]{8,})"),
        (r"sessionid=", _BARE),
        (r"identified ", rf"(?i:(?:with\ \w+\ )?by(?:\ password)?)\ (?:{_QUOTED}|(?P<bare>\w*\d\w*))"),
        (r"\.login\(|basicauth\(|credentials?\(", rf"[^,()\n]{{1,100}},{_BLANK}{_QUOTED}"),
        (r"curl ", rf"{_COMMAND}(?:-[uU]|--(?:proxy-)?user)[\ =]?[\"']?[^\s:]{{1,200}}:(?P<bare>[^\s\"']+)"),
        (r"m(?<!name m)(?<!\wm)(?:ysql|ariadb)\w{0,9} ", rf"{_COMMAND}-p[\"']?(?P<bare>[^\s\"']+)"),
        (r"set password for ", rf"\S{{1,100}}\ ?=\ ?(?:PASSWORD\()?{_QUOTED}"),
        (r"convertto-securestring ", rf"(?:-String\ )?{_ARGUMENT}"),
        (r"ssh-keygen ", rf"{_COMMAND}-N\ {_ARGUMENT}"),
        (r"sshpass ", rf"-p\ ?{_ARGUMENT}"),
        (r" login |mongo(?:sh|dump|restore|import|export)? |cqlsh ", rf"{_COMMAND}-p\ {_ARGUMENT}"),
        (r"(?:sqlcmd|bcp|zip|mosquitto_[ps]ub|ipmitool) ", rf"{_COMMAND}-P\ ?{_ARGUMENT}"),
        (r"(?:redis|valkey)-cli ", rf"{_COMMAND}(?:-a|AUTH)\ {_ARGUMENT}"),
        (r"ldap[a-z]{3,6} ", rf"{_COMMAND}-w\ {_ARGUMENT}"),
        (r"openssl ", rf"{_COMMAND}-k\ {_ARGUMENT}"),
        (r"smbclient ", rf"{_COMMAND}-U\ ?[^\s%]{{1,100}}%{_BARE}"),
        (r"sqlplus ", r"(?:-\w+\ )?\w{1,60}/(?P<bare>[^\s@]+)"),
        (r"htpasswd ", rf"-(?=[a-zA-Z]*b)(?:[a-zA-Z]*n[a-zA-Z]*|[a-zA-Z]+\ \S+)\ \S+\ {_ARGUMENT}"),
        (r"secret set ", rf"{_COMMAND}(?:-b|--body|--value)\ {_ARGUMENT}"),
        (r"echo ", rf"[\"']?[\w.-]{{1,60}}:{_PIPED}\ ?(?:sudo\ )?chpasswd"),
        (r"echo ", rf"(?:-n\ )?{_PIPED}[^\n|;&]{{0,200}}?(?:sudo\ -S|--password-stdin)"),
    )
]


def spans_of_credentials(text: str) -> Iterator[Span]:
    """Yield the start and end of each credential in a text. They come in any order, and may overlap."""
    for word in _LONG_WORD.finditer(text):
        if not word[0].replace("_", "").isalpha() and (match := _shapes().search(word[0][:2000])):
            yield word.start() + match.start(), word.start() + len(word[0].rstrip(".:"))
    if "PRIVATE KEY" in text:
        yield from (match.span() for match in _PRIVATE_KEY.finditer(text))
    lowered = text.encode("ascii", "replace").decode().lower()  # Each character keeps its place.
    yield from _named(text, lowered)
    for name in _FOREIGN_IN_ASCII.finditer(lowered) if text.isascii() else _FOREIGN.finditer(text):
        if not text[name.end() : name.end() + 1].encode().isalnum():
            yield from _value(_AFTER_A_FOREIGN_NAME.match(text, name.end()))
    for anchor, place in _PLACES:
        for found in anchor.finditer(lowered):
            if match := place.match(text, found.end()):
                yield from _value(match)


def _named(text: str, lowered: str) -> Iterator[Span]:
    done = 0
    for hint in HINT.finditer(lowered):
        if hint.start() < done:
            continue
        done = hint.end() + len(_match(_NAME_ENDS, text, hint.end()))
        start = done - len(_match(_NAME_STARTS, lowered[max(done - 80, 0) : done][::-1]))
        if is_secret_name(text[start:done]) and not _OTHER_MEANINGS.match(text, start):
            for span in _after_name(text, start, done):
                done = max(done, span[1])
                yield span


def _after_name(text: str, start: int, end: int) -> Iterator[Span]:
    name, before = text[start:end], text[max(start - 40, 0) : start]
    if "name" in before or "key" in before:
        yield from _value(_VALUE_BEFORE.search(text, max(start - _LOOKED_BACK, 0), start))
    forms = () if _WORD_FOLLOWS.match(text, end) else _AFTER_A_NAME
    if match := next(filter(None, (form.match(text, end) for form in forms)), None):
        for first, last in _value(match):
            is_open = match.lastgroup == "bare" and text[end] != "="
            yield first, last + (_rest_of_value(text, last, name, before) if is_open else 0)
    elif before.endswith(("'", '"')) and _TAKES_NAME_AND_VALUE.search(before):
        yield from _value(_SECOND_ARGUMENT.match(text, end))
    elif name.startswith("-") or before.endswith(_SETTERS) or ("login " in before and _NETRC.search(before)):
        yield from _value(_OPTION.match(text, end))
    elif (match := _PROSE.match(text, end)) and not _is_ordinary(name, match):
        yield from _value(match)


def _rest_of_value(text: str, start: int, name: str, before: str) -> int:
    """How many characters an unquoted value goes on past `start`. In a header or YAML, it may hold spaces."""
    is_header = name.lower() in ("cookie", "set-cookie", "authorization")
    if not is_header and before.rpartition("\n")[2].strip() not in ("", "-"):
        return 0
    rest = _match(_REST_OF_LINE, text, start).rstrip()
    return len(rest) if is_header or re.fullmatch(r"(?: [^\s=:,;(){}|&]+){1,7}", rest) else 0


def _value(match: re.Match[str] | None) -> Iterator[Span]:
    """Yield the span of a match's value, unless it is a placeholder or code that refers to a credential."""
    if match is None:
        return
    group = "bare" if match.groupdict().get("bare") else "quoted"
    value, start = match[group], match.start(group)
    if group == "bare":
        if _EXPRESSION.match(match.string, start, start + 200):
            return
        value = value.rstrip(".)}]:?")
    if value.strip() and not NO_VALUE.fullmatch(value):
        yield start, start + len(value)


def _is_ordinary(name: str, match: re.Match[str]) -> bool:
    """Whether the word after a credential's name is ordinary prose, as in "my password is wrong"."""
    value = (match["bare"] or match["quoted"]).rstrip(".)}]:?!")
    if match["verb"]:
        return bool(match["bare"] and PLAIN_WORD.fullmatch(value))
    if match["quoted"] and name == "PASSWORD":  # SQL.
        return False
    return " " in value or "://" in value or len(value) < 3 or not re.search(r"\d", value)


def _match(pattern: re.Pattern[str], text: str, start: int = 0) -> str:
    return match[0] if (match := pattern.match(text, start)) else ""


@cache
def _shapes() -> re.Pattern[str]:
    """The pattern of all known shapes of keys.

    It is built on first use, as detect-secrets is slow to import.
    """
    detectors = (
        getattr(import_module(f"detect_secrets.plugins.{at}"), name) for at, name in _DETECTORS.items()
    )
    known = [f"(?:{pattern.pattern})" for detector in detectors for pattern in detector.denylist]
    return re.compile("|".join([rf"{_SHAPES}[\w-]{{12}}", *known]))
