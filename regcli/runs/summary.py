"""summary.md: the finding, the figures, and the command that repeats the run."""

import re
from collections.abc import Sequence

from regcli.config.settings import Config
from regcli.runs.manifest import CONFIG, Manifest

# An underscore inside a word (E_out), a star before a space (λ* is) and a lone < or & mean nothing
# to Markdown, and stay readable.
_MARKUP = re.compile(r"[\\`\[\]|~$#]|<(?! )|&(?! )|\*(?![ ,.])|(?<![^\W_])_|_(?![^\W_])|^[-+*>=]")
_LIST_NUMBER = re.compile(r"^(\d+)([.)] )")


def summary_text(config: Config, manifest: Manifest, figures: Sequence[str]) -> str:
    """Write the page for the figures with these stems."""
    formats = config.drawing.format
    ending = next((ending for ending in ("png", "svg") if ending in formats), "pdf")
    shown = "" if ending == "pdf" else "!"
    files = [*(f"{name}.csv" for name in manifest.tables), *manifest.texts]
    command = f"regcli run {CONFIG} --out ." + " --save-trials" * manifest.save_trials
    blocks = [
        f"# {escape(config.name)}",
        *map(escape, manifest.finding),
        *(f"**Warning:** {escape(warning)}" for warning in manifest.warnings),
        *(f"{shown}[{stem}]({stem}.{ending})" for stem in figures),
        "The numbers are in " + ", ".join(f"[{name}]({name})" for name in files) + ".",
        "To repeat the run, in this folder:",
        f"```sh\n{command}\n```",
    ]
    return "\n\n".join(blocks) + "\n"


def escape(text: str) -> str:
    """Return Markdown that shows plain text as typed, line by line."""
    lines = (_MARKUP.sub(r"\\\g<0>", line.strip()) for line in text.splitlines() if line.strip())
    return "  \n".join(_LIST_NUMBER.sub(r"\1\\\2", line) for line in lines)
