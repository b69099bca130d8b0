"""The library's messages in an owner's words, with no parameter, flag, command or path of ours.

A message is its cause, and then advice. In the cause, each parameter becomes a noun. Advice of the
form "If this, add `that`" becomes an answer to press. Any other advice that names a parameter or a
command gives way to what does the same in the app.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import veilmine
from veilmine import Stage
from veilmine.parameters import MENTION, values_in

# The parameters that an answer may set.
READING_ANSWERS = frozenset(
    """
    all_products basket_column counts date_column date_order encoding fill_down item_column layout
    price_column quantity_column separator shared_ids sheet skip_lines total_column
    """.split()  # noqa: SIM905
)
RELEASE_ANSWERS = frozenset({"after", "forget"})

_UNDER = "under “Change how it is read”"
# The next step for a sentence that has one of these, from the first that fits.
_ADVICE = {
    r"`encoding=": f"If the names look wrong, choose the file's alphabet {_UNDER}.",
    r"`sheet=": f"Choose the sheet {_UNDER}.",
    r"`date_(column|order)=": f"Choose the column of dates {_UNDER}.",
    r"`(\w+_column|layout|separator|skip_lines)=|`veilmine mine --help": (
        f"Check the columns {_UNDER}."
    ),
    r"`names=": "Agree with the other shops on how each product is spelt.",
    r"`ignore=": "Give the very same sales as then, or only later ones, or both.",
    r"`keep=": "Only the person who made that file can make another that is safe beside it.",
    r"`(min_support|min_count|min_confidence|max_length|budget)=": (
        "Ask only for commoner pairings, or choose a shorter period."
    ),
    r"`private_folder=|TMPDIR": "Check that this computer has free space, then try again.",
    r"`veilmine-provider invite": "Choose the invite file that your provider sent you.",
    r"`veilmine-provider serve": (
        "Check your connection, ask the provider whether it is running, then try again."
    ),
    r"`-": "Ask the provider for a new invite.",
    r"`veilmine group create": "Choose the group file that another shop sent you.",
    r"`veilmine group join": "Join the group first.",
    r"`provider=": "Tell the provider, and do not rely on its answers.",
}
_TECHNICAL = re.compile(r"`(?:[a-z]+[=_]|veilmine|-)|TMPDIR")
# What a parameter is called in a cause, with the place of any value.
_NOUNS = {
    "item": "the product {}",
    "since": "the first day {}",
    "until": "the last day {}",
    "min_support": "in {} of baskets",
    "min_count": "in {} baskets",
    "min_confidence": "holding {} of the time",
    "max_length": "of up to {} products",
}
_PLAIN_WORDS = {
    r"is not UTF-8, and was read as Windows-1252": "was read as Western European text",
    r"is not all .{1,40} text": "has letters that could not be read",
    r"is binary, not text": "is not a kind of file that Veilmine can read",
    r"is binary, and not a workbook that can be read \(.*\)": "is no workbook that can be read",
    r"CSV \(UTF-8\)": "CSV",
    r"a one-hot table": "a table with a column for each product",
    r"\bbasket id": "receipt number",
    r"\bitemsets\b": "sets of products",
    r"\bthresholds\b": "settings",
    r"\bembedded provider\b": "program that counts on this computer",
    r"\ball mine again\b": "all send again",
    r"\bSwap them\b": "Change one of them",
    r"\bSelect more widely\b": "Choose a longer period, or all baskets",
    r"`mine`": "Veilmine",
    r"`veilmine[^`]*`": "another part of Veilmine",
    r"`": "",
    r" => ": " → ",
}
_PLAIN_SIGHTINGS = {
    "ranks pairs as `mine` does": "ranks pairs as Veilmine does",
    "Your thresholds force it": "The settings of an earlier file force it",
}
# Names stay as they are.
_QUOTED = r'"[^"]*"'
_SENTENCE = re.compile(rf"(?:`[^`]*`|{_QUOTED}|.)+?(?:[.?](?= |$)|$)", re.DOTALL)
_OFFER = re.compile(
    rf"\s*(?:[Ii]f|To) ((?:{_QUOTED}|[^`])+?), add (?:`[^`]*` or )?(?P<mention>`[^`]*`)[;.]"
)
_LAST_RESORT = "Try again. If it keeps happening, ask whoever set Veilmine up for you."

_STAGES = {
    Stage.READING: "Reading your sales",
    Stage.CONNECTING: "Connecting to the provider",
    Stage.RECONNECTING: "Waiting for the provider to come back",
    Stage.QUEUED: "Waiting for the provider",
    Stage.WAITING: "Waiting for the other shops",
    Stage.COMPILING: "Getting ready, which is slower the first time",
    Stage.ENCRYPTING: "Encrypting your baskets",
    Stage.COUNTING: "The provider is counting",
    Stage.CHECKING: "Checking the result",
    Stage.HIDING: "Hiding your pairings",
    Stage.WRITING: "Writing the file",
}


class Reply(NamedTuple):
    """A reply to a message, and the keywords that follow from it."""

    label: str
    options: dict[str, Any]


@dataclass(frozen=True)
class Message:
    """Sentences for the owner, and any answers to choose from."""

    text: str
    answers: tuple[Reply, ...] = ()


def of_stage(stage: Stage | None) -> str:
    return _STAGES.get(stage, "Counting what sells together") if stage else "Getting ready"


def of_error(error: Exception, names: Mapping[str, str]) -> Message:
    """What went wrong, and always what to do. `names` has the owner's name for each path."""
    if isinstance(error, veilmine.UnclearError) and error.choices:
        answers = (Reply(_capitalised(_plain(words)), options) for words, options in error.choices)
        return Message(of_note(error.problem, names).text, tuple(answers))
    if isinstance(error, MemoryError):
        return Message("This computer ran out of memory. Close other programs, or bring less.")
    if isinstance(error, OSError):
        return Message("A file could not be written. Free some space on this computer, and retry.")
    if not isinstance(error, veilmine.VeilmineError):
        return Message(f"Something went wrong inside Veilmine. {_LAST_RESORT}")
    message = of_note(str(error), names)
    if message.answers or len(_SENTENCE.findall(message.text)) > 1:
        return message
    is_of_file = any(path in str(error) for path in names)
    advice = f"Check the file, and the choices {_UNDER}." if is_of_file else _LAST_RESORT
    return Message(f"{message.text} {advice}")


def of_note(text: str, names: Mapping[str, str]) -> Message:
    """A note, or the text of an error."""
    # A file's name must not be taken for a part of the sentence, so it goes in last.
    paths = sorted(names, key=len, reverse=True)
    for number, path in enumerate(paths):
        text = text.replace(path, f"\0{number}\0")
    cause, *advice = _SENTENCE.findall(text) or [""]
    sentences, answers = [_plain(MENTION.sub(_as_noun, cause))], list[Reply]()
    for sentence in advice:
        if offered := _answers_in(sentence):
            answers += offered
        elif not _TECHNICAL.search(sentence):
            sentences.append(_plain(sentence))
        else:
            sentences += [step for sign, step in _ADVICE.items() if re.search(sign, sentence)][:1]
    if MENTION.match(cause):
        sentences[0] = _capitalised(sentences[0])
    text = " ".join(dict.fromkeys(sentences))
    for number, path in enumerate(paths):
        text = text.replace(f"\0{number}\0", names[path])
    return Message(text, tuple(answers))


def of_sighting(text: str) -> str:
    """What a supplier sees of a pairing. Its names are not quoted, so only set phrases change."""
    for words, plain in _PLAIN_SIGHTINGS.items():
        text = text.replace(words, plain)
    return text


def _answers_in(sentence: str) -> list[Reply]:
    answers = []
    for offer in _OFFER.finditer(sentence):
        values = values_in(mention) if (mention := MENTION.fullmatch(offer["mention"])) else {}
        if values and values.keys() <= READING_ANSWERS | RELEASE_ANSWERS:
            answers.append(Reply(_capitalised(_plain(offer[1])), values))
    return answers


def _as_noun(mention: re.Match[str]) -> str:
    values = values_in(mention) or {mention[1]: ""}
    nouns = (_NOUNS.get(name, "that choice").format(value) for name, value in values.items())
    return " ".join(", ".join(nouns).split())


def _plain(text: str) -> str:
    parts = re.split(f"({_QUOTED})", text)
    for words, plain in _PLAIN_WORDS.items():
        parts[::2] = [re.sub(words, plain, part) for part in parts[::2]]
    return "".join(parts).strip()


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
