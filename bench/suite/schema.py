"""The JSON Schema of a suite, made from the types that check one."""

import re
from typing import Annotated, Any, Literal, Union

from pydantic import ConfigDict, Field, create_model

from bench import catalogue
from bench.core import Settings
from bench.core.declare import Kind
from bench.data.settings import DataSettings
from bench.fixtures.settings import ModelSettings

from .entries import Heading
from .options import REQUIRED, options_of, takes_any_option
from .suite import SuiteSettings

_PLUG_IN = re.compile(r"^(?!quantus:).+:.+$")


def suite_schema() -> dict[str, Any]:
    sections: dict[str, Any] = {
        "name": (str | None, None),
        "data": (_entry("data", DataSettings), ...),
        "models": (list[_entry("model", ModelSettings)], ...),  # type: ignore[misc]
        "explainers": (Literal["all"] | list[_entry("explainer", Settings)], ...),  # type: ignore[misc]
        "metrics": (Literal["all"] | list[_entry("metric", Settings)], ...),  # type: ignore[misc]
    }
    return create_model("Suite", __base__=SuiteSettings, **sections).model_json_schema()


def _entry(kind: Kind, section: type[Settings]) -> Any:
    """A name, or a mapping with that name's options."""

    def mapping(title: str, use: Any, fields: dict[str, Any], is_open: bool) -> Any:
        config = ConfigDict(extra="allow" if is_open else "forbid")
        bases = (Heading,) if section is Settings else (Heading, section)
        return create_model(title, __base__=bases, __config__=config, use=(use, ...), **fields)

    plug_in = Annotated[str, Field(pattern=_PLUG_IN, description="file.py:object or package.module:object")]
    choices = [plug_in, mapping(f"{kind}_plug_in", plug_in, {}, True)]
    for name, builtin in catalogue.builtins(kind).items():
        declaration = builtin.declaration
        spellings = (name, f"quantus:{declaration.quantus}") if declaration.quantus else (name,)
        word: Any = Annotated[str, Field(pattern=f"^{name}:.+")] if declaration.prefix else Literal[spellings]
        use = Annotated[word, Field(description=declaration.summary)]
        fields = {
            option: (parameter.annotation, ... if parameter.default is REQUIRED else parameter.default)
            for option, parameter in options_of(builtin.stub, declaration).items()
            if not (declaration.prefix and option == "variant")
        }
        choices += [use, mapping(f"{kind}_{name}", use, fields, takes_any_option(builtin.stub))]
    return Union[tuple(choices)]  # noqa: UP007
