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
from regcli.config.kinds import File, Interval, Kind, Number, Switch, Text, Word, Words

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

    def check(self) -> None:
        """Refuse a missing style file. Reading a config does not, so that a saved run always loads."""
        if self.style not in STYLES and not Path(self.style).is_file():
            raise InputError(f"style: {self.style} is not a file; give {Style(STYLES).describe()}")
