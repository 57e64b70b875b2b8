"""Hiding passwords, keys and tokens: by their shapes, and by the names that they are given."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

HIDDEN = "[secret]"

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

_NAME = r"""(?:pass(?:word|wd|phrase|code)|[_-]pass|[_-]pwd|secret|credentials?|authorization|cookie
    |(?:api|access|secret|private|auth|account|license|signing|encryption|subscription)[_\ -]?key
    |(?<!page)(?<!page_)(?<!next)(?<!next_)token|(?<![a-z])(?:cvv|cvc|otp|pin)(?:[_\ ]?code)?)"""
_SECRET_NAME = re.compile(rf"(?:{_NAME}|^(?:pwd|pass|auth))$", re.IGNORECASE | re.VERBOSE)
_VALUE = (
    r"""(?P<quote>\\?["'`])(?P<quoted>.{1,500}?)(?:(?P=quote)|$)|(?P<bare>[^\s"'`&,;\\{\[][^\s"'`&,;\\]*)"""
)
_NAMED = r"pass(?:w|ph|co|\b)|pwd|secret|credential|authoriz|cookie|key\b|token\b|cv[vc]|otp|pin(?:\b|_?code)"


class _Place(NamedTuple):
    """Python tries a pattern at each character, so a text is searched only if it has the simpler `hint`."""

    hint: str
    pattern: str
    is_prose: bool = False


_PLACES = [
    _Place(
        _NAMED,
        rf"""{_NAME}\\?["']?\ {{0,3}}(?::=|=>|[:=])\ {{0,3}}(?:(?:Bearer|Basic|Token)\ )?+
        (?!\\?["']{{2}})(?:{_VALUE})""",
    ),
    _Place(_NAMED, rf"--(?:\w{{1,20}}-)?{_NAME}\ (?!-)(?:{_VALUE})"),
    _Place(
        _NAMED,
        rf"{_NAME}(?:\ (?:for|of|on)(?:\ [\w.@-]{{1,40}}){{1,3}})?(?P<verb>\ (?:is|was|to))?:?\ (?:{_VALUE})",
        is_prose=True,
    ),
    _Place("://", r"://[^\s:/@]{0,200}:(?P<bare>[^\s/]{1,200})@"),
    _Place("curl ", r"\bcurl\ [^\n|;]{0,300}?(?:-u|--user)\ [\"']?[^\s:]{1,200}:(?P<bare>[^\s\"']+)"),
    _Place("mysql", r"(?<!name\ )\bmysql\w{0,9}\ (?:[^\n|;]{0,200}?\ )?(?-i:-p)[\"']?(?P<bare>[^\s\"']+)"),
    _Place("sshpass", r"\bsshpass\ -p\ ?[\"']?(?P<bare>[^\s\"']+)"),
    _Place("bearer ", r"\bBearer\ (?P<bare>(?=[a-z]*[\d_-])[\w.~+/=-]{8,})"),
]
_HINTS = re.compile("|".join(dict.fromkeys(place.hint for place in _PLACES)))
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY.*?(?:-----END [A-Z ]{0,40}-----|\Z)", re.DOTALL
)
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]+(?:n't)?|[A-Z]+")
_NO_VALUE = re.compile(r"null|none|true|false|str|string|\$[A-Z_{(].*|<.*>|\*+|\[secret\]", re.IGNORECASE)
_SPREAD_FROM = 6
# Of a huge text, only so much of each end is searched for credentials that other texts may repeat.
_SEARCHED = 2**17


class Credentials:
    """Those of some texts and data. One that is named in any place is hidden in all of them."""

    def __init__(self, *data: object) -> None:
        found = {secret for each in data for secret in _secrets_in_data(each) if _is_distinctive(secret)}
        self._known = sorted(found, key=lambda secret: (-len(secret), secret))

    def text(self, text: str) -> str:
        """
        >>> Credentials().text("Log in as ann, my password is hunter2. Then run: export API_TOKEN=abc")
        'Log in as ann, my password is [secret]. Then run: export API_TOKEN=[secret]'
        """
        for secret in self._known:
            text = text.replace(secret, HIDDEN)
        pieces, done = [], 0
        for start, end in sorted(_spans(text)):
            if start >= done:
                pieces += [text[done:start], HIDDEN]
            done = max(done, end)
        return "".join([*pieces, text[done:]])

    def data(self, data: Any) -> Any:
        return map_fields(data, lambda name, value: HIDDEN if _is_secret(name, value) else self._leaf(value))

    def _leaf(self, value: object) -> object:
        return self.text(value) if isinstance(value, str) else value


def map_fields(data: Any, change: Callable[[str, Any], object], name: str = "") -> Any:
    """JSON, with each single value changed. `change` also gets the name that it stands under."""
    if isinstance(data, dict):
        return {key: map_fields(value, change, str(key)) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [map_fields(item, change, name) for item in data]
    return change(name, data)


def fields_in(data: object) -> list[tuple[str, Any]]:
    found: list[tuple[str, Any]] = []
    map_fields(data, lambda name, value: found.append((name, value)))
    return found


def _is_secret(name: str, value: object) -> bool:
    return value not in (None, "") and not isinstance(value, bool) and bool(_SECRET_NAME.search(name[-40:]))


def _is_distinctive(secret: str) -> bool:
    """Hiding `password` or `admin` everywhere would give it away, and spoil the text."""
    is_word = _PLAIN_WORD.fullmatch(secret) and (len(secret) <= _SPREAD_FROM or _HINTS.search(secret.lower()))
    return len(secret) >= _SPREAD_FROM and not is_word and not _NO_VALUE.fullmatch(secret)


def _secrets_in_data(data: object) -> Iterator[str]:
    for name, value in fields_in(data):
        if _is_secret(name, value):
            yield str(value)
        elif isinstance(value, str):
            text = value if len(value) <= 2 * _SEARCHED else f"{value[:_SEARCHED]}\n{value[-_SEARCHED:]}"
            found = (text[start:end] for start, end in _spans(text))
            yield from (secret for secret in found if not _PLAIN_WORD.fullmatch(secret))


def _spans(text: str) -> Iterator[tuple[int, int]]:
    for word in _LONG_WORD.finditer(text):
        if not word[0].replace("_", "").isalpha() and (match := _shapes().search(word[0][:2000])):
            yield word.start() + match.start(), word.start() + len(word[0].rstrip(".:"))
    if "PRIVATE KEY" in text:
        yield from (match.span() for match in _PRIVATE_KEY.finditer(text))
    lowered = text.lower()
    for hint, pattern, is_prose in _PLACES if _HINTS.search(lowered) else ():
        for match in (
            re.finditer(pattern, text, re.IGNORECASE | re.VERBOSE) if re.search(hint, lowered) else ()
        ):
            group = "bare" if match["bare"] else "quoted"
            value = match[group].rstrip(".)}]:?") if match["bare"] else match[group]
            is_value = value and not _NO_VALUE.fullmatch(value) and not value.startswith(HIDDEN[:-1])
            if is_value and not (is_prose and _is_ordinary(value, match)):
                yield match.start(group), match.start(group) + len(value)


def _is_ordinary(value: str, match: re.Match[str]) -> bool:
    """In "my password is wrong" and "the token expired", what follows is no credential."""
    if not match["verb"]:
        return " " in value or not re.search(r"\d", value)
    return bool(match["bare"] and _PLAIN_WORD.fullmatch(value.rstrip("!")))


@cache
def _shapes() -> re.Pattern[str]:
    """The library takes a while to import, so that waits for the first long word."""
    detectors = (
        getattr(import_module(f"detect_secrets.plugins.{at}"), name) for at, name in _DETECTORS.items()
    )
    known = [f"(?:{pattern.pattern})" for detector in detectors for pattern in detector.denylist]
    return re.compile("|".join([rf"{_SHAPES}[\w-]{{12}}", *known]))
