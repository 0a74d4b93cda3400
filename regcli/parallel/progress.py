"""Progress bars, which are shown only where a command asks for them and stderr is a terminal."""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, TypeVar

_SHOWN = ContextVar("shown", default=False)
_DELAY_SECONDS = 0.5  # so that a quick step does not flash a bar
Item = TypeVar("Item")


@contextmanager
def showing_progress(wanted: bool, doing: str = "") -> Iterator[None]:
    """Turn the bars on for the length of the context, and say what is being done."""
    token = _SHOWN.set(wanted and sys.stderr is not None and sys.stderr.isatty())
    try:
        with progress_bar("", None, bar_format=f"{doing} …", delay=0) if doing else nullcontext():
            yield
    finally:
        _SHOWN.reset(token)


def tracked(items: Collection[Item], unit: str) -> Iterator[Item]:
    """Go through the items of a slow loop, with a progress bar if bars are on."""
    with progress_bar(unit, len(items), delay=_DELAY_SECONDS) as advance:
        for item in items:
            yield item
            advance(1)


@contextmanager
def progress_bar(unit: str, total: int | None, **options: Any) -> Iterator[Callable[[int], object]]:
    """Give the function that advances a bar by so many steps. `options` go to tqdm."""
    if not _SHOWN.get() or total == 0:
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=f" {unit}", leave=False, miniters=1, **options) as bar:
        yield bar.update
