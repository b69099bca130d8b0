"""Ways to damage a valid series of messages, from a flipped bit to a size that lies."""

import copy
from collections.abc import MutableMapping

from google.protobuf.message import Message

_EDGES = (0, 1, 2, 7, 255, 256, 2**16, 10**6, 2**28, 2**31 - 1, 2**31, 2**32 - 1)
_WORDS = ("", "closed", "maximal", "eclat", "apriori", "fpgrowth", "\0", "é" * 500, "../x")


def serialised(parts):
    return [part.SerializeToString() if isinstance(part, Message) else part for part in parts]


def damaged(parts, chance):
    """A damaged copy of the parts, as bytes. It is never the same as the original."""
    original = result = serialised(parts)
    while result == original:
        edited = copy.deepcopy(list(parts))
        for _ in range(chance.choice((1, 1, 1, 2, 4))):
            _edit_series(edited, chance)
        result = serialised(edited)
    return result


def _edit_series(parts, chance):
    place, way = chance.randrange(len(parts)), chance.random()
    if way < 0.05 and len(parts) > 1:
        del parts[place]
    elif way < 0.1:
        parts.insert(chance.randrange(len(parts) + 1), parts[place])
    elif way < 0.7 and isinstance(parts[place], Message):
        _edit_field(parts[place], chance)
    else:
        parts[place] = _edit_bytes(serialised([parts[place]])[0], chance)


def _edit_field(message, chance):
    present = [field for field, _ in message.ListFields()]
    field = chance.choice(present * 3 + list(message.DESCRIPTOR.fields))
    value = getattr(message, field.name)
    if chance.random() < 0.1:
        message.ClearField(field.name)
    elif isinstance(value, MutableMapping):
        value[chance.choice(_WORDS)] = chance.choice(_EDGES)
    elif field.is_repeated:
        _edit_field(chance.choice(value) if value else value.add(), chance)
    elif isinstance(value, Message):
        _edit_field(value, chance)
    elif isinstance(value, bool):
        setattr(message, field.name, not value)
    elif isinstance(value, int):
        near = min(max(value + chance.choice((-1, 1)), 0), _EDGES[-1])
        setattr(message, field.name, chance.choice((near, chance.choice(_EDGES))))
    elif isinstance(value, str):
        setattr(message, field.name, chance.choice(_WORDS))
    else:
        setattr(message, field.name, _edit_bytes(value, chance))


def _edit_bytes(content, chance):
    at = chance.randrange(len(content) + 1)
    word, size = at - at % 4, chance.choice((1, 4, 12, 100))
    return chance.choice(
        (
            content[:at],
            content[:at] + content[at + size :],
            content[:at] + chance.randbytes(size) + content[at:],
            content[:at] + chance.randbytes(1) + content[at + 1 :],
            content[:word] + chance.choice(_EDGES).to_bytes(4, "little") + content[word + 4 :],
            content[:word] + chance.randrange(16).to_bytes(4, "little") + content[word + 4 :],
        )
    )
