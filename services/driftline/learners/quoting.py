"""Users' names and categories inside a reason."""

import json
import re
from functools import lru_cache

# Text that could be taken for a rule's own syntax is written as a JSON string.
_CONFUSABLE = re.compile(r'[,{}"\\]|^ | $| (and|is missing|>|<=)( |$)')


@lru_cache(maxsize=4096)
def quoted(text: str) -> str:
    if not text.isprintable():
        return json.dumps(text)
    return json.dumps(text, ensure_ascii=False) if _CONFUSABLE.search(text) else text


def listed(categories: list[str]) -> str:
    return f"{{{', '.join(map(quoted, categories))}}}"


def exact(number: float) -> str:
    return repr(number).removesuffix(".0")
