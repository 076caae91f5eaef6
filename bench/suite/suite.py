"""The suite: data, models, explainers and metrics, all checked before any work starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pydantic import TypeAdapter

from bench import catalogue, plugins
from bench.core import BadInput, Count, Settings
from bench.core.declare import Kind
from bench.core.entry import Entry, plain
from bench.core.errors import suggestion
from bench.data.settings import DataSettings
from bench.fixtures.settings import ModelSettings
from bench.reports.gate.settings import Gate
from bench.reports.published import Published
from bench.sources import package_folder

from .checking import checked
from .document import Document, Keys, read_document
from .entries import read_entry
from .options import REQUIRED, options_of

if TYPE_CHECKING:
    from bench.data.dataset import Dataset

S = TypeVar("S", bound=Settings)
SECTIONS = ("data", "models", "explainers", "metrics")


class SuiteSettings(Settings):
    name: str
    seed: int = 0
    target: Literal["predicted", "label"] = "predicted"
    precision: Literal["fp32", "bf16", "fp16"] = "fp32"
    batch_size: Count | None = None
    """Images in a unit of work, which is what a `batched` entry gets in one call."""
    gate: Gate | None = None
    published: Published | None = None


@dataclass(frozen=True)
class Suite:
    settings: SuiteSettings
    data: Entry
    data_settings: DataSettings
    models: list[tuple[Entry, ModelSettings]]
    explainers: dict[str, Entry]
    metrics: dict[str, Entry]
    dataset: "Dataset | None" = None
    """Images that are in memory already, which leave `data` nothing to load."""

    def resolved(self) -> dict[str, Any]:
        """As JSON can hold it, with every default filled in."""

        def written(entry: Entry, more: Settings | None = None) -> dict[str, Any]:
            return {
                "use": entry.portable_use(),
                "name": entry.name,
                **entry.plain_options(),
                **plain(more or {}),
            }

        return plain(self.settings) | {
            "data": written(self.data, self.data_settings),
            "models": [written(*model) for model in self.models],
            "explainers": [written(entry) for entry in self.explainers.values()],
            "metrics": [written(entry) for entry in self.metrics.values()],
        }


def shipped_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(package_folder("suites").glob("*.yaml"))}


def load_suite(suite: str | Path, overrides: Sequence[str] = (), data: Sequence[Path] = ()) -> Suite:
    """`suite` is a path or a shipped suite's name. `data` takes the place of `data.root`."""
    path = Path(suite).expanduser()
    folder = path.absolute().parent
    if not path.is_file():
        shipped = shipped_suites()
        if (
            path.parent not in (Path(), Path("suites"))
            or path.stem not in shipped
            or path.suffix not in ("", ".yaml")
        ):
            near = [*shipped, *(str(file) for file in path.parent.glob("*.y*ml"))]
            raise BadInput(f"{suite}: there is no such file or shipped suite{suggestion(str(suite), near)}")
        path, folder = shipped[path.stem], Path.cwd()
    document = read_document(path, folder, overrides)
    document.data.setdefault("name", path.stem)
    if data and "data" in document.data:
        document.data["data"] = _as_mapping(document.data["data"]) | {
            "root": [p.expanduser().absolute() for p in data]
        }
    plugins.start_afresh()
    return suite_of(document)


def suite_of(document: Document) -> Suite:
    written = document.data
    known = [*SuiteSettings.model_fields, *SECTIONS]
    for key in written:
        if key not in known:
            raise document.error((key,), f"unknown key {key!r}{suggestion(key, known)}")
    for key in SECTIONS:
        if not written.get(key):
            raise document.error((key,), f"the suite needs `{key}`")

    settings = _settings(document, (), written, SuiteSettings)
    data = read_entry(document, ("data",), written["data"], "data", DataSettings.model_fields)
    data_settings = _settings(document, ("data",), written["data"], DataSettings)
    explainers = _entries(document, "explainers", "explainer")
    metrics = _entries(document, "metrics", "metric")
    for keys, message in settings.gate.mistakes(metrics, explainers) if settings.gate else ():
        raise document.error(("gate", *keys), message)
    models = [
        (entry, _settings(document, ("models", at), written["models"][at], ModelSettings))
        for at, entry in enumerate(_entries(document, "models", "model").values())
    ]
    return Suite(settings, data, data_settings, models, explainers, metrics)


def _as_mapping(written: Any) -> dict[str, Any]:
    return written if isinstance(written, dict) else {"use": written}


def _settings(document: Document, keys: Keys, written: Any, schema: type[S]) -> S:
    own = {key: value for key, value in _as_mapping(written).items() if key in schema.model_fields}
    return checked(document, keys, own, TypeAdapter(schema))


def _entries(document: Document, section: str, kind: Kind) -> dict[str, Entry]:
    written = document.data[section]
    if written == "all" and kind != "model":
        written = _self_sufficient(kind)
    if not isinstance(written, list):
        raise document.error(
            (section,), f"`{section}` is a list{'' if kind == 'model' else ', or the word all'}"
        )
    entries: dict[str, Entry] = {}
    for at, item in enumerate(written):
        entry = read_entry(
            document, (section, at), item, kind, ModelSettings.model_fields if kind == "model" else ()
        )
        if entry.name in entries:
            raise document.error((section, at), f"two {section} are named {entry.name!r}; give one a `name`")
        entries[entry.name] = entry
    return entries


def _self_sufficient(kind: Kind) -> list[str]:
    """The built-ins that run with no option given."""
    return [
        name
        for name, builtin in catalogue.builtins(kind).items()
        if not builtin.declaration.prefix
        and all(
            option.default is not REQUIRED
            for option in options_of(builtin.stub, builtin.declaration).values()
        )
    ]
