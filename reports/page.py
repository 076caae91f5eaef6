"""Self-contained HTML pages. `page.html` is the frame and style of all, and `parts.html` has their macros."""

import base64
import io
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from .colours import DIVERGING
from .svg import Drawing
from .table import settings


def fill(template: str, **values: Any) -> str:
    """A file of templates/, with every value escaped."""
    return _environment().get_template(template).render(values)


def data_uri(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=80, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"data_uri": data_uri, "drawing": Drawing, "settings": settings}
    environment.filters["kind"] = lambda item: type(item).__name__
    environment.globals["scale"] = ",".join(f"rgb({r} {g} {b})" for r, g, b in DIVERGING)
    return environment
