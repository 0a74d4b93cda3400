"""The settings of figures."""

import re
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

from regcli.config.declaration import Setting
from regcli.config.entries import Entry
from regcli.config.errors import InputError, listing, quote
from regcli.config.experiments import Trait
from regcli.config.formula import formulas_in
from regcli.config.kinds import ColumnNames, File, Interval, Kind, Number, Switch, Text, Word, Words, bracket

STYLES = ("slide", "paper", "dark")
SHOWN = (
    *("e_in", "e_aug", "bias", "variance", "d_eff", "nonzero", "e_out_sd"),
    *("log_loss", "separable", "balanced_error", "vc_bound"),
)


class Style(Word):
    """One of regcli's styles, or the path of a matplotlib style file."""

    metavar = "WORD|FILE"

    def read(self, entry: Entry) -> Any:
        name = self.one(entry)
        if name.endswith(".mplstyle"):
            return File().read(entry)
        if name not in self.choices and (file := _matplotlib_styles().get(name)):
            raise entry.refuse(f"{quote(name)} is one of matplotlib's styles; give its file, {file}")
        return super().read(entry)

    def describe(self) -> str:
        return listing([*self.choices, "a file ending in .mplstyle"])

    def write(self, value: Any) -> str:
        return Text().write(value)


def _matplotlib_styles() -> dict[str, Path]:
    """Find the style files that come with matplotlib, without the time that it takes to import."""
    package = find_spec("matplotlib")
    assert package and package.origin
    return {path.stem: path for path in Path(package.origin).parent.glob("mpl-data/stylelib/*.mplstyle")}


class Size(Kind):
    metavar = "WxH"
    inches = Number(1, 40)

    def read(self, entry: Entry) -> Any:
        if isinstance(entry.value, str):
            entry = replace(entry, value=re.split("[xX×,]", entry.value, maxsplit=2))
        if len(items := self.several(entry)) != 2:
            raise entry.refuse(f"give {self.describe()}")
        try:
            return tuple(map(self.inches.read, items))
        except InputError:
            typed = quote("x".join(str(item.value) for item in items))
            raise entry.refuse(f"{typed} is not a size in inches; give {self.describe()}") from None

    def describe(self) -> str:
        return f"a width and a height {self.inches.bounds()} inches, such as 10x6"

    def write(self, value: Any) -> str:
        return "x".join(map(self.inches.write, value))


class Formulas(Kind):
    """Columns of the run's table, or formulas of them."""

    metavar = "FORMULAS"

    def read(self, entry: Entry) -> Any:
        return formulas_in(entry, columns=True)

    def describe(self) -> str:
        return "one or more columns or formulas of columns, such as e_out/sigma2"

    def write(self, value: Any) -> str:
        return bracket([Text().write(text) for text in value])


class OneFormula(Text):
    metavar = "FORMULA"

    def read(self, entry: Entry) -> Any:
        first, *others = formulas_in(entry, columns=True)
        if others:
            raise entry.refuse(f"takes one value, not several; give {self.describe()}")
        return first

    def describe(self) -> str:
        return "a setting, a column or a formula of columns"


class SettingNames(ColumnNames):
    metavar = "SETTINGS"

    def read(self, entry: Entry) -> Any:
        return tuple(dict.fromkeys(name.lower().replace("-", "_") for name in super().read(entry)))

    def describe(self) -> str:
        return "one or more settings that vary, or panel"


class LogAxes(Words):
    def read(self, entry: Entry) -> Any:
        if "none" in (axes := super().read(entry)) and len(axes) > 1:
            raise entry.refuse(f"none goes with no other value; give {self.describe()}")
        return axes

    def describe(self) -> str:
        return "x, y, both as x,y, or none"


@dataclass(frozen=True, kw_only=True)
class Drawing:
    """Options that never change a number."""

    format: Annotated[
        tuple[Literal["png", "svg", "pdf"], ...], Setting(Words(("png", "svg", "pdf")), "Figure formats.")
    ] = ("png",)
    style: Annotated[str, Setting(Style(STYLES), "The look of the figures.")] = "slide"
    size: Annotated[
        tuple[float, float] | None,
        Setting(Size(), "Each figure's width and height in inches."),
    ] = None
    ylim: Annotated[
        tuple[float, float] | None,
        Setting(Interval(Number(-1e100, 1e100)), "The range of the main figure's y axis."),
    ] = None
    each_panel: Annotated[bool, Setting(Switch(), "Also draw each panel as a figure of its own.")] = False
    limit: Annotated[
        float | None,
        Setting(
            Number(0, 1e100, above=True),
            "How far the colours reach each way; 0.2 for means if unset.",
            Trait.DRAWS_MAP,
        ),
    ] = None
    show: Annotated[
        tuple[str, ...], Setting(Words(SHOWN), "Further columns to draw.", Trait.DRAWS_CURVES)
    ] = ()
    x_axis: Annotated[
        str,
        Setting(OneFormula(), "What the main figure's x axis shows, such as n or d_eff.", Trait.DRAWS_CURVES),
    ] = ""
    y_axis: Annotated[
        tuple[str, ...],
        Setting(
            Formulas(), "What the main figure draws, such as e_out,e_in or e_out/sigma2.", Trait.DRAWS_CURVES
        ),
    ] = ()
    by: Annotated[
        tuple[str, ...],
        Setting(
            SettingNames(), "The setting that tells the curves apart; others make panels.", Trait.DRAWS_CURVES
        ),
    ] = ()
    log: Annotated[
        tuple[str, ...],
        Setting(
            LogAxes(("x", "y", "none")),
            "The logarithmic axes; chosen to suit the values if unset.",
            Trait.DRAWS_CURVES,
        ),
    ] = ()

    @property
    def chooses_curves(self) -> bool:
        """Whether the user has said what the main figure should draw."""
        return bool(self.x_axis or self.y_axis or self.by or self.show)

    def check(self) -> None:
        """Refuse a missing style file. Reading a config does not, so that a saved run always loads."""
        if self.style not in STYLES and not Path(self.style).is_file():
            raise InputError(f"style: {self.style} is not a file; give {Style(STYLES).describe()}")
