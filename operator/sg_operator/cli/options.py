"""Flags that are also SG_OPERATOR_<FLAG> in the environment, and the checks of their values."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

import click

from sg_operator.model.declared import InvalidSpecError
from sg_operator.model.normalise import normalise

Command = TypeVar("Command", bound=Callable[..., Any])


def flag(name: str, *others: str, **attributes: Any) -> Callable[[Command], Command]:
    variable = "SG_OPERATOR_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(
        name, *others, envvar=variable, show_envvar=True, show_default=True, **attributes
    )


def cluster_name(text: str) -> str:
    # It goes into group names, tags, filters and cluster/namespace/name, and is plain in all.
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", text):
        raise ValueError(f'"{text}" is not up to 100 letters, digits, ".", "_" and "-"')
    return text


def cluster_name_flag(text: str) -> Callable[[Command], Command]:
    return flag("--cluster-name", required=True, type=cluster_name, metavar="NAME", help=text)


def seconds(text: str) -> timedelta:
    if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", text) or not float(text):
        raise ValueError(f'"{text}" is not a positive number of seconds, such as 30')
    return timedelta(seconds=float(text))


def vpc_id(text: str) -> str:
    if not re.fullmatch(r"vpc-[0-9a-f]+", text):
        raise ValueError(f'"{text}" is not a VPC ID, such as vpc-0123456789abcdef0')
    return text


def namespace(text: str) -> str:
    # kopf would read anything else as a pattern.
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", text):
        raise ValueError(f'"{text}" is not a namespace: use lower-case letters, digits and "-"')
    return text


def namespaces(text: str) -> list[str]:
    return [namespace(each) for each in text.replace(",", " ").split()]


def object_name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?", text):
        raise ValueError(f'"{text}" is not a name: use lower-case letters, digits, "." and "-"')
    return text


def tags(text: str) -> dict[str, str]:
    pairs = [each.partition("=") for each in text.split(",") if each.strip()]
    if lone := [key for key, equals, _ in pairs if not equals]:
        raise ValueError(f'"{lone[0]}" has no value: write key=value,key=value')
    try:
        written = [{"key": key.strip(), "value": value.strip()} for key, _, value in pairs]
        return dict(normalise({"tags": written}).tags)
    except InvalidSpecError as error:
        raise ValueError(str(error).replace("spec.", "")) from error
