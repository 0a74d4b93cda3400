"""One trial with a table of its errors, the spread of all trials, and their running mean and median."""

from collections.abc import Callable
from functools import partial

import numpy as np

from regcli.config.settings import Config
from regcli.experiments.columns import scenario_keys
from regcli.experiments.simulation import PanelTables, by_panel
from regcli.experiments.twolearners import MOST_SCENARIOS, win_rate
from regcli.experiments.wording import stated
from regcli.montecarlo.samples import FLOOR
from regcli.plots.curves import draw_box, draw_data, draw_fit
from regcli.plots.labels import caption, joined, rival_labels, selection_note, title_of
from regcli.plots.layout import Cell
from regcli.plots.scales import log_scale
from regcli.plots.slide import Painters, Slide
from regcli.plots.theme import BACKGROUND, E_IN, E_OUT, GREY, INK, colours, marks, pen, thick
from regcli.tables.table import Row, Table, Tables, evenly, matching, only, row, split, starts, take
from regcli.tables.words import number

MOST_RIVALS = 10


class Scenario:
    """One scenario of one panel."""

    def __init__(self, part: PanelTables, settings: Row) -> None:
        self.panel, self.tables, self.settings = part.panel, part.tables, settings
        names, labels = self.rows("trial")["contender"].tolist(), rival_labels(self.panel)
        shown, self.count = evenly(len(names), MOST_RIVALS), len(names)
        # The name in the tables, the label and the colour of each rival that is drawn.
        self.rivals = [(names[i], labels[i], ink) for i, ink in zip(shown, colours(len(shown)), strict=True)]

    def rows(self, stem: str, rival: str | None = None) -> Table:
        return matching(self.tables[stem], self.settings | ({"contender": rival} if rival else {}))


def figures(config: Config, tables: Tables) -> Painters:
    scenarios, count = [], 0
    for part in by_panel(config, tables):
        keys = only(part.tables["trial"], scenario_keys(part.panel))
        scenarios += [Scenario(part, row(rows, 0)) for rows in split(keys, starts(keys), MOST_SCENARIOS)]
        count += len(starts(only(part.tables["twolearners"], keys)))
    figure = partial(_figure, scenarios, count)
    return {
        "twolearners": partial(figure, _draw_trial),
        "distribution": partial(figure, _draw_spread),
        "running": partial(figure, partial(_draw_running, "mean"), partial(_draw_running, "median")),
    }


def _figure(scenarios: list[Scenario], count: int, *views: Callable[[Cell, Scenario], None]) -> Slide:
    fullest = max(scenarios, key=lambda scenario: scenario.count)
    drawn = len(fullest.rivals)
    if len(views) > 1:
        slide = Slide(len(views) * len(scenarios), len(views), (6.7, 4.2))
    else:  # The height allows for a table with a row for each rival.
        slide = Slide(len(scenarios), size=(6.7 if len(scenarios) > 1 else 9.6, 5.9 + 0.5 * drawn))
    notes = selection_note(len(scenarios), count, "scenarios"), selection_note(drawn, fullest.count, "rivals")
    slide.note = joined(*notes, by=" ")
    for index, cell in enumerate(slide.cells):
        scenario = scenarios[index // len(views)]
        cell.title = title_of(scenario.panel)
        cell.subtitle = caption(scenario.panel, scenario.settings, scenario.settings)
        views[index % len(views)](cell, scenario)
    return slide


def _draw_trial(cell: Cell, scenario: Scenario) -> None:
    points = scenario.rows("points") if "points" in scenario.tables else None
    draw_data(cell, scenario.rows("fits"), points)
    cell.table.append((GREY, ["", E_IN, E_OUT, "wins overall"]))
    for name, label, colour in scenario.rivals:
        trial, fit = row(scenario.rows("trial", name), 0), scenario.rows("fits", name)
        draw_fit(cell, fit["x"], fit["fit"], colour, by_input=points is None)
        errors = [number(trial[key]) if trial["status"] == "ok" else "no fit" for key in ("e_in", "e_out")]
        wins = win_rate(scenario.rows("twolearners", name), 0, error=False)
        cell.table.append((colour, [label, *errors, wins]))
    cell.subtitle = joined(cell.subtitle, f"trial {trial['trial']}")


def _draw_spread(cell: Cell, scenario: Scenario) -> None:
    """Draw a histogram a rival, each scaled to its own peak, over a box of its quartiles."""
    axes, reach, regression = cell.axes, [], scenario.panel.task == "regression"
    cell.table.append((GREY, ["", "median", "mean"]))
    for place, (name, label, colour) in enumerate(scenario.rivals):
        bins = take(scenario.rows("distribution", name), slice(1, -1))  # The outer two have no ends.
        summary = scenario.rows("twolearners", name)
        edges = np.append(bins["e_out_from"], bins["e_out_to"][-1])
        heights = 0.7 * bins["share"] / (bins["share"].max() or 1)
        axes.stairs(heights - place, edges, baseline=-place, fill=True, color=colour, alpha=0.45, linewidth=0)
        quantiles = [summary[f"e_out_q{share}"][0] for share in ("05", "25", "75", "95")]
        draw_box(cell, -place, np.maximum(quantiles, FLOOR), colour, 2.6)
        median, own = np.maximum(
            [summary["e_out_median"][0], scenario.rows("trial", name)["e_out"][0]], FLOOR
        )
        cell.plot(median, -place, marks(INK, "|", 2.8, markeredgewidth=thick(0.6)), "median")
        cell.plot(own, -place, marks(INK, "D", markerfacecolor=BACKGROUND), "the trial shown")
        cell.table.append((colour, [label, stated(summary, "e_out_median"), stated(summary, "e_out")]))
        reach += [edges[0], edges[-1], own]
    if regression:
        log_scale(axes, "x")
    low, high = np.nanmin(reach), np.nanmax(reach)
    axes.set_xlim((low / 1.5, high * 1.5) if regression else (0, max(high, 0.5)))
    axes.set(ylim=(-place - 0.2, 0.8), yticks=[])
    axes.spines["left"].set_visible(False)
    cell.xlabel = f"{E_OUT} of each data set" if regression else "Error rate of each data set"


def _draw_running(statistic: str, cell: Cell, scenario: Scenario) -> None:
    every = scenario.rows("running")
    values = np.concatenate([every["running_mean"], every["running_median"]])
    values = np.maximum(values[np.isfinite(values)], FLOOR)  # so that an exact fit is in view too
    log_scale(cell.axes, "x")
    log_scale(cell.axes, "y")
    low, high = (values.min(), values.max()) if len(values) else (0.1, 1)
    room = 1.2 * (high / low) ** 0.08
    cell.axes.set(xlim=(0.9, 1.1 * every["trials"].max()), ylim=(low / room, high * room))
    for name, label, colour in scenario.rivals:
        rows = scenario.rows("running", name)
        y = np.maximum(rows[f"running_{statistic}"], FLOOR)
        cell.name(cell.plot(rows["trials"], y, pen(colour)), label)
    cell.xlabel, cell.ylabel = "Trials so far", f"{statistic.title()} of {E_OUT}"
