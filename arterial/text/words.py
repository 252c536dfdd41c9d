"""Text into a plain form, and into tokens."""

import html
import re
import unicodedata

_HAN = r"\u3400-\u9fff"
_HAS_HAN = re.compile(f"[{_HAN}]")
_WORD = re.compile(rf"[{_HAN}]+|[^\W_{_HAN}]+(?:'[a-z]+)?")
# What is not prose, and what could name a person or their car.
_REMOVED = re.compile(
    "|".join(
        (
            r"</?[a-zA-Z][^<>]{0,300}>",
            r"(?:https?://|www\.)[!-~]+",
            r"(?<![\w.+-])[A-Za-z0-9._+-]{1,64}@[A-Za-z0-9-]{1,63}\.[A-Za-z0-9.]{2,}",
            r"(?:^RT |//|回复)?@[\w-]{1,30}:?",
            r"(?<![\d-])(?:\+\d{1,3}[ -]?)?(?:\(?\d{3}\)?[ .-]?\d{3,4}[ .-]?\d{4}|0\d{1,4}[ -]?\d{3,4}[ "
            r"-]?\d{4})(?!\d)",
            r"[京津沪渝冀豫云辽黑湘皖鲁新苏浙赣鄂桂甘晋蒙陕吉闽贵粤青藏川宁琼][A-Z][ "
            r"·.-]?(?=[A-Z]{0,4}\d)[A-Z0-9]{5,6}",
            r"(?<![A-Za-z0-9])(?!HWY|RTE)(?:[A-Z]{3}[ -]?\d[A-Z0-9]\d{1,2}|[A-Z]{2}\d\d "
            r"?[A-Z]{3}|\d[A-Z]{3}\d{3})(?![A-Za-z0-9])",
            r"\[[\u4e00-\u9fff]{1,3}\]",  # Weibo's emoticons
        )
    )
)
_SHORT = dict(
    pair.split("=")
    for pair in """rd=road st=street ave=avenue av=avenue blvd=boulevard hwy=highway fwy=freeway expy=expressway
    pkwy=parkway tpke=turnpike rte=route ln=lane lns=lanes dr=drive jct=junction nb=northbound sb=southbound
    eb=eastbound wb=westbound btwn=between veh=vehicle vehs=vehicles acc=accident mins=minutes rtc=collision""".split()  # noqa: SIM905
)


def plain_text(text: str) -> str:
    """Without markup, links, user names, e-mail addresses, phone numbers, plates and stray characters."""
    text = _REMOVED.sub(" ", unicodedata.normalize("NFKC", html.unescape(text)))
    if not text.isascii() or not text.isprintable():
        text = "".join(
            " " if unicodedata.category(c) in ("So", "Cc", "Cs", "Co") else c
            for c in text
            if unicodedata.category(c) != "Cf" and c != "\ufe0f"
        )
    return " ".join(text.replace("#", " ").split())


def is_chinese(text: str) -> bool:
    return bool(_HAS_HAN.search(text))


def spelled_out(text: str) -> list[str]:
    """Lower-case words with traffic reports' abbreviations in full. A run of Chinese stays in one piece."""
    return [_SHORT.get(word, word) for word in _WORD.findall(text.casefold())]


def tokens(text: str) -> list[str]:
    import rjieba  # loads its dictionary

    return [token for word in spelled_out(text) for token in (rjieba.cut(word) if is_chinese(word) else [word])]
