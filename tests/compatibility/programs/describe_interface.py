"""Prints what the importable Veilmine offers and demands, one fact to an entry.

Its arguments are the entry points of the two commands, as `module:function`.
"""

import argparse
import dataclasses
import dis
import inspect
import json
import pkgutil
import re
import sys
import typing
from inspect import Parameter

import veilmine

offers, demands = set(), set()


class ParserBuilt(BaseException):
    pass


def parser_of(entry_point):
    def stop(parser, *_):
        raise ParserBuilt(parser)

    argparse.ArgumentParser.parse_known_args = stop
    try:
        pkgutil.resolve_name(entry_point)([])
    except ParserBuilt as built:
        return built.args[0]


def describe_command(parser, command):
    offers.add(command)
    position = 0
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                describe_command(inner, f"{command} {name}")
            continue
        position += not action.option_strings
        for flag in action.option_strings or [f"<argument {position}>"]:
            option = f"{command} {flag}"
            offers.add(option if action.nargs == 0 else f"{option} VALUE")
            offers.update(f"{option} {choice}" for choice in action.choices or ())
            if action.nargs in ("*", "+") or isinstance(action, argparse._AppendAction):
                offers.add(f"{option} VALUE...")
            if action.required:
                demands.add((command, option))
            if flag == "--limit":
                offers.update(f"{option} {name}" for name in re.findall(r"(\w+)=\d", action.help))


def keywords_behind(name, parameter):
    """The names that a `**parameter` stands for."""
    if typing.get_origin(parameter.annotation) is typing.Unpack:
        return list(typing.get_args(parameter.annotation)[0].__annotations__)
    if parameter.name == "reading" or name == "read_baskets":
        fields = list(inspect.signature(veilmine.SalesFile).parameters)[1:]
        # `**reading` has always refused `keep`.
        return [field for field in fields if field != "keep" or name == "read_baskets"]
    if name == "MiningResult.filter":
        return list(inspect.signature(veilmine.RuleFilter).parameters)
    return ["**"]


def describe_call(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is Parameter.VAR_KEYWORD:
            offers.update(f"{name}({keyword}=)" for keyword in keywords_behind(name, parameter))
            continue
        if parameter.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
            offers.add(f"{name}({parameter.name}=)")
        if parameter.kind is not Parameter.KEYWORD_ONLY:
            offers.add(f"{name}({parameter.name} at {position})")
        if parameter.default is Parameter.empty and parameter.kind is not Parameter.VAR_POSITIONAL:
            demands.add((name, f"{name}({parameter.name}=)"))


def members_of(kind):
    yield from dir(kind)
    if dataclasses.is_dataclass(kind):
        yield from (field.name for field in dataclasses.fields(kind))
    for base in kind.__mro__:
        if inspect.isfunction(start := vars(base).get("__init__")):
            # An attribute that only `__init__` sets is not on the class.
            yield from (each.argval for each in dis.Bytecode(start) if each.opname == "STORE_ATTR")


def describe_name(name, value):
    offers.add(name)
    if not inspect.isclass(value):
        describe_call(name, value)
    elif issubclass(value, Exception):
        offers.update(f"{name} is {base.__name__}" for base in value.__mro__[1:])
        offers.update(f"{name}.{member}" for member in members_of(value))
    else:
        describe_call(name, value)
        for member in members_of(value):
            if not member.startswith("_"):
                offers.add(f"{name}.{member}")
                if inspect.isfunction(method := getattr(value, member, None)):
                    describe_call(f"{name}.{member}", method)


for entry_point in sys.argv[1:]:
    root = parser_of(entry_point)
    describe_command(root, root.prog)
commands, offers = sorted(offers), set()
for name in veilmine.__all__:
    describe_name(name, getattr(veilmine, name))
print(json.dumps({"commands": commands, "python": sorted(offers), "demands": sorted(demands)}))
