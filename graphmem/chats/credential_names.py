"""Which names of fields, variables and options say that their value is a credential."""

import re
from functools import lru_cache

# Every such name has one of these in it, in lower case. Searching for them is many times quicker.
HINT = re.compile(r"pass|pw|secret|credential|auth|cookie|key|token|cv[vc]|otp|pin|salt|sess|jwt")

# "Password" in other languages, in lower case.
FOREIGN_NAME = (
    "passwort|kennwort|wachtwoord|mot[ _]de[ _]passe|contrase[nñ]a|senha|has[lł]o|heslo|l[oö]senord|passord"
    "|adgangskode|salasana|jelsz[oó]|şifre|пароль|密码|密碼|パスワード|비밀번호"
)

_FOREIGN_AT_THE_END = re.compile(rf"(?:{FOREIGN_NAME})$", re.IGNORECASE)
_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_STRONG = r"""pass_?(?:word|wd|phrase|code)s?|secrets?
    |(?:api|access|secret|private|auth|account|licen[sc]e|signing|encryption|subscription|master|app
    |client|consumer|admin|service|hmac|deploy|ssh|storage)_?keys?"""
_AT_THE_END = re.compile(
    rf"""(?:{_STRONG}|credentials?|authorization|cookies?|(?<!page)(?<!page_)(?<!next)(?<!next_)token
    |(?<![a-z])(?:pwd?|pw_?hash|salt|jwt|(?:db|key|store|user|root|admin|require|ssh)?pass|(?:master)?auth
    |(?:cvv|cvc|t?otp|pin)(?:_?code)?|(?:j|php)sess(?:ion)?id|(?:access|api|auth|refresh)_tokens))$""",
    re.VERBOSE,
)
# As in SECRET_KEY_BASE or DB_PASSWORD_PROD.
_WITHIN = re.compile(rf"(?:{_STRONG})_(?P<rest>.+)", re.VERBOSE)
_KINDS_OF_VALUE = r"""base|value|data|string|str|hash|hashed|b|plain|plaintext|text|raw|confirm|confirmation
    |again|old|new|prod|production|live|test|dev|stage|staging|local|primary|secondary|backup|admin|root"""
_ABOUT_A_CREDENTIAL = re.compile(
    r"(?:^|_)(?:files?|path|dir|ur[il]|name|id|arn|type|len|length|min|max|count|limit|days|seconds|minutes"
    r"|ttl|timeout|expir[a-z]*|enabled|required|header|field|prefix|reset|policy|hashers|validators|ref|env)$"
)
_NO_CREDENTIAL = re.compile(
    r"(?:^|_)(?:(?:bos|eos|pad|unk|sep|cls|mask|max|first|second|last|final|single|render|multi|one|two|low|high"
    r"|boarding|day|season)_(?:token|pass)"
    r"|(?:primary|foreign|sort|cache|public|pub|partition|hash|row|idempotency|lookup|unique|project)_key)$"
    r"|^(?:is|has|use|needs|require|show|forgot|reset|no|delete|get)_"
)


def is_secret_name(name: str) -> bool:
    """Whether the name of a field, variable or option says that its value is a credential.

    >>> [is_secret_name(name) for name in ("dbPassword", "SECRET_KEY_BASE", "max_tokens", "key")]
    [True, True, False, False]
    """
    return _is_secret_name(name[-80:])


@lru_cache(4096)
def _is_secret_name(name: str) -> bool:
    words = "_".join(_PART.findall(name)).lower()
    if _NO_CREDENTIAL.search(words):
        return False
    if _AT_THE_END.search(words) or _FOREIGN_AT_THE_END.search(name):
        return True
    within = _WITHIN.search(words)
    if not name.isupper():
        return bool(within and re.fullmatch(rf"(?:_?(?:{_KINDS_OF_VALUE}))+", within["rest"], re.VERBOSE))
    # An environment variable: here a key or a token is seldom a table's or a parser's.
    return bool(within or re.search(r"_key$|(?:^|_)token_", words)) and not _ABOUT_A_CREDENTIAL.search(words)
