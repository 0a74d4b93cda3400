"""index.html: the page's source files, its data and the plotting library, in one file."""

import gzip
import html
from base64 import b64encode
from importlib.resources import files
from string import Template

from pydantic_core import to_json

from regcli.config.dump import automatic_titles
from regcli.config.errors import InputError
from regcli.config.settings import Config
from regcli.tables.table import Table

# These are joined into one module.
SCRIPTS = ("words.js", "charts.js", "errors.js", "fit.js", "map.js", "controls.js")
BUNDLES = ("bokeh.min.js", "bokeh-api.min.js")


def library() -> str:
    """Return BokehJS, from its Python package."""
    try:
        from bokeh.util.paths import static_path
    except ImportError:
        raise InputError("explore needs Bokeh to draw its page; pip install 'regcli[web]'") from None
    return "\n".join((static_path() / "js" / name).read_text(encoding="utf-8") for name in BUNDLES)


def page(config: Config, tables: dict[str, Table]) -> str:
    """Return the text of index.html.

    Users' text reaches the page only escaped, or inside the data, which the script shows as text.
    """
    from regcli.page.data import page_data  # imports matplotlib, which can wait until the run is over

    data = to_json(page_data(config, tables), inf_nan_mode="null")  # several times as fast as `json`
    return Template(_source("page.html")).substitute(
        title=html.escape(_heading(config)),
        theme="dark" if config.drawing.style == "dark" else "automatic",
        style=_source("page.css"),
        data=b64encode(gzip.compress(data, compresslevel=4, mtime=0)).decode(),
        library=library(),
        script="\n".join(map(_source, SCRIPTS)),
    )


def _heading(config: Config) -> str:
    """Return a lone panel's title or else the run's name, if the user gave one."""
    first, *others = config.panels
    if not others and [first.title] != automatic_titles(config.panels, config.experiment):
        return first.title
    return "Overfitting and regularisation" if config.name == config.experiment else config.name


def _source(name: str) -> str:
    return (files("regcli.page") / name).read_text(encoding="utf-8")
