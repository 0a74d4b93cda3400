"""The figure of `select`, which is the general one."""

from functools import partial

from regcli.config.settings import Config
from regcli.plots.chart import main_figure
from regcli.plots.slide import Painters
from regcli.tables.table import Tables


def figures(config: Config, tables: Tables) -> Painters:
    return {"select": partial(main_figure, config, tables)}
