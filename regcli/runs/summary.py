"""summary.md: a run's finding, figures and command, as Markdown in which users' text stays text."""

import re
from collections.abc import Sequence
from itertools import groupby

from regcli.config.experiments import EXPERIMENTS, Trait
from regcli.config.settings import Config
from regcli.runs.manifest import CONFIG, PAGE, Manifest

# An underscore inside a word (E_out), a star before a space (λ* is) and a lone < or & mean nothing
# to Markdown, and stay readable.
_MARKUP = re.compile(r"[\\`\[\]|~$#]|<(?! )|&(?! )|\*(?![ ,.])|(?<![^\W_])_|_(?![^\W_])|^[-+*>=]")
_LIST_NUMBER = re.compile(r"^(\d+)([.)] )")


def summary_text(config: Config, manifest: Manifest, figures: Sequence[str], drawn: Sequence[str]) -> str:
    """Write the page for the figures with these stems. `drawn` has the main figure's numbers."""
    blocks = [f"# {escape(config.name)}"]
    if EXPERIMENTS[config.experiment].has(Trait.WRITES_PAGE):
        blocks.append(f"Open [{PAGE}]({PAGE}) in a browser.")
    blocks += [_paragraph(text) for text in (*manifest.finding, *drawn, *manifest.details)]
    blocks += [f"**Warning:** {escape(warning)}" for warning in manifest.warnings]
    blocks += [_figure(stem, config.drawing.format) for stem in figures]
    links = ", ".join(f"[{name}]({name})" for name in manifest.results)
    command = f"regcli run {CONFIG} --out ."
    if manifest.save_trials:
        command += " --save-trials"
    blocks += [f"The numbers are in {links}.", "To repeat the run, in this folder:", f"```sh\n{command}\n```"]
    return "\n\n".join(blocks) + "\n"


def _figure(stem: str, formats: Sequence[str]) -> str:
    """Show a figure, or link to it if it is only a PDF."""
    for ending in "png", "svg":
        if ending in formats:
            return f"![{stem}]({stem}.{ending})"
    return f"[{stem}]({stem}.pdf)"


def _paragraph(text: str) -> str:
    """Lines that start with four spaces are an aligned table, which Markdown shows as it is in a block."""
    runs = groupby(filter(str.strip, text.splitlines()), lambda line: line.startswith("    "))
    return "\n\n".join("\n".join(lines) if table else escape("\n".join(lines)) for table, lines in runs)


def escape(text: str) -> str:
    """Return Markdown that shows plain text as typed, line by line."""
    lines = (_MARKUP.sub(r"\\\g<0>", line.strip()) for line in text.splitlines() if line.strip())
    return "  \n".join(_LIST_NUMBER.sub(r"\1\\\2", line) for line in lines)
