"""YAML settings files, checked against a model. No message quotes a value: it may be a secret."""

import os
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError
from pydantic_core import ErrorDetails

from sources.errors import InputError
from sources.text import read_text

MAX_BYTES = 256 * 2**10
MAX_VALUES = 200_000  # once aliases are written out

Secret = Annotated[SecretStr, Field(min_length=1)]

_VARIABLE = re.compile(r"\$(\$?)\{(\w+)\}")
_NULL, _MERGE, _TEXT = (f"tag:yaml.org,2002:{name}" for name in ("null", "merge", "str"))
_QUOTE = "put it in quotes if it starts with punctuation"


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


Model = TypeVar("Model", bound=Settings)


class _Mistake(Exception):
    def __init__(self, node: yaml.Node, problem: str) -> None:
        super().__init__(f"line {node.start_mark.line + 1}: {problem}")


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for the model to read, so that 0123 stays a password, not 83."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [entry for entry in entries if entry[0] in (_NULL, _MERGE)]
        for first, entries in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_text(self, node: yaml.ScalarNode) -> str:
        def replacement(match: re.Match[str]) -> str:
            if match[1]:
                return match[0][1:]
            if not os.environ.get(match[2]):
                raise _Mistake(node, f"the environment variable {match[2]} is not set; set it")
            return os.environ[match[2]]

        return _VARIABLE.sub(replacement, node.value)


_Loader.add_constructor(_TEXT, _Loader.construct_text)


def _vet(node: yaml.Node, sizes: dict[yaml.Node, int]) -> int:
    """Refuses repeated keys and runaway aliases. Returns the number of values."""
    if node in sizes:
        return sizes[node]
    children = node.value if isinstance(node, yaml.SequenceNode) else []
    if isinstance(node, yaml.MappingNode):
        seen = set()
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in seen:
                raise _Mistake(key, "this key is already used, or is not a name; rename it")
            if value.tag == _NULL and key.value == "password":
                raise _Mistake(key, f"password: is empty; {_QUOTE}")
            seen.add(key.value)
            children.append(value)
    sizes[node] = 1 + sum(_vet(child, sizes) for child in children)
    if sizes[node] > MAX_VALUES:
        raise _Mistake(node, f"holds more than {MAX_VALUES} values; use fewer aliases")
    return sizes[node]


def _without_blanks(value: Any, model_keys: set[str]) -> Any:
    """A setting with nothing after it, as when its entries are commented out, is the default."""
    if isinstance(value, list):
        return [_without_blanks(each, model_keys) for each in value]
    if not isinstance(value, dict):
        return value
    kept = {key: each for key, each in value.items() if each is not None or key not in model_keys}
    return {key: _without_blanks(each, model_keys) for key, each in kept.items()}


def _keys(model: type[Settings]) -> set[str]:
    schema = model.model_json_schema()
    parts = [schema, *schema.get("$defs", {}).values()]
    return {key for part in parts for key in part.get("properties", ())}


def _explain(fault: ErrorDetails, keys: set[str]) -> str:
    # A missing space or line break can turn a secret into part of a key.
    parts = [re.split("[:@=]", str(part))[0][:70] for part in fault["loc"] if part != "[key]"]
    problem = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        like = get_close_matches(parts[-1], keys, 1)
        remedy = f"did you mean `{like[0]}`?" if like else "remove it"
        problem = f"unknown key; {'check its indentation' if parts[-1] in keys else remedy}"
    elif fault["type"] == "missing":
        problem = "missing; add it"
    elif fault["type"] in ("model_type", "dict_type", "model_attributes_type"):
        problem = "should be lines of `key: value`, with a space after each colon"
    elif fault["type"] == "union_tag_not_found":
        problem = "has no `type`; add it"
    elif fault["type"] == "union_tag_invalid":
        problem = f"type: use one of {fault['ctx']['expected_tags']}"
    elif fault["type"] == "list_type":
        problem = "should be a list, like [a, b], or lines that each start with a dash"
    elif fault["type"] == "string_type":
        problem = f"should be text; {_QUOTE}"
    return ": ".join(filter(None, [".".join(parts), problem[0].lower() + problem[1:]]))


def _not_yaml(path: Path, text: str, mark: yaml.Mark | None) -> InputError:
    """PyYAML's own message would quote the line."""
    remedy = "check its indentation and brackets, and put a value with punctuation in quotes"
    if mark is None:
        return InputError(f"{path}: not YAML; {remedy}")
    for number, line in enumerate(text.splitlines()[: mark.line + 1], start=1):
        if re.match(r" *\t|[^#]*\xa0", line):
            return InputError(f"{path}, line {number}: has a tab or a no-break space; use spaces")
    return InputError(f"{path}, line {mark.line + 1}: not YAML; {remedy}")


def _parse(path: Path) -> Any:
    text = read_text(path, MAX_BYTES)
    try:
        loader = _Loader(text)
        if (root := loader.get_single_node()) is None:
            raise InputError(f"{path}: holds no settings; see the examples in configs/")
        _vet(root, {})
        return loader.construct_document(root)
    except _Mistake as mistake:
        raise InputError(f"{path}, {mistake}") from None
    except (yaml.YAMLError, ValueError, KeyError) as error:
        raise _not_yaml(path, text, getattr(error, "problem_mark", None)) from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply; flatten it") from None


def load_settings(path: Path, model: type[Model]) -> Model:
    keys = _keys(model)
    try:
        return model.model_validate(_without_blanks(_parse(path), keys))
    except ValidationError as error:
        # A misspelt key is also a missing one, and its own message is the more useful.
        fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise InputError(f"{path}: {_explain(fault, keys)}") from None
