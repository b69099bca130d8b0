"""Parameters in messages, and the flags that stand for them on the command line.

The library's errors and notes name parameters as Python takes them, between backticks: "`sheet=`"
for the parameter, and "`layout='lines', skip_lines=1`" for values to give.
"""

import ast
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

_ALIKE = """
    addresses after algorithm alpha among anonymity background basket_column budget candidates
    categories category_column certainty client closed clusters composition correction counts
    decimal depth diversity dlink dot encoding engine fill_down forget form graph ignore item
    item_column itemsets keep keep_assets keep_noise layout left logs margin mask max_length
    code_column group names
    max_probability max_suppressed maximal method min_confidence min_count min_k min_length min_lift
    min_support noise non_redundant person policies price_column privacy private_folder provider
    quantity_column quasi report right sensitive separator service shared_ids sheet significant
    skip_lines source spark threshold timezone top top_k total_column verify window without
    across_families all_products by date_column date_order family_column since sort
    until where
"""
FLAG_OF_PARAMETER = {name: "--" + name.replace("_", "-") for name in _ALIKE.split()} | {
    "c": "-c",
    "columns": "--column",
    "hierarchies": "--hierarchy",
    "k": "-k",
    "keep_names": "--keep-name",
    "l": "-l",
    "non_products": "--non-product",
    "other_rows": "--other-rows",
    "output": "-o",
    "probability": "--dlink-probability",
    "products": "--product",
    "slices": "--slice",
    "t": "-t",
    "types": "--type",
}
_IRREGULAR = {("margin", False): "--margin none", ("min_confidence", None): "--no-rules"}
# These flags take a list with commas. Any other is repeated.
_LISTS = {"basket_column", "quasi"}
MENTION = re.compile(r"`([a-z_]+)=([^`]*)`")
_PLAIN = re.compile(r"[\w.,:%/=+-]+")
# Between double quotes, no shell changes these.
_QUOTABLE = re.compile(r"[^\"$`\\!%]*")


def parameters(**values: object) -> str:
    """A mention of these values, for a message."""
    return "`" + ", ".join(f"{name}={value!r}" for name, value in values.items()) + "`"


def in_flags(text: str) -> str:
    """The text with each mention as flags that can be pasted. Anything else stays as it is."""
    return MENTION.sub(_as_flags, text)


def values_in(mention: re.Match[str]) -> dict[str, object]:
    """The values that a mention gives, by their parameters. It may give none."""
    with suppress(SyntaxError, ValueError, TypeError, RecursionError):
        match ast.parse(f"f({mention[1]}={mention[2]})", mode="eval").body:
            case ast.Call(keywords=keywords):
                return {str(each.arg): ast.literal_eval(each.value) for each in keywords}
    return {}


def _as_flags(mention: re.Match[str]) -> str:
    if not mention[2]:
        return FLAG_OF_PARAMETER.get(mention[1], mention[0])
    if not (values := values_in(mention)) or values.keys() - FLAG_OF_PARAMETER.keys():
        return mention[0]
    return " ".join(word for each in values.items() for word in _words(*each))


def _words(name: str, value: object) -> Iterator[str]:
    flag = FLAG_OF_PARAMETER[name]
    if isinstance(value, bool | None):
        yield _IRREGULAR.get((name, value)) or (flag if value else flag.replace("--", "--no-"))
        return
    if isinstance(value, dict):
        value = [f"{key}={each}" for key, each in value.items()]
    texts = list(map(str, value if isinstance(value, list | tuple) else [value]))
    for text in [",".join(texts)] if name in _LISTS else texts:
        is_title = name.endswith("_column") and not text.isdecimal()
        if _PLAIN.fullmatch(text) and not is_title:
            yield f"{flag} {text}"
        else:
            yield f'{flag} "{text}"' if _QUOTABLE.fullmatch(text) else f"{flag} {shlex.quote(text)}"
