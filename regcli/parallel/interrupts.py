"""Making sure that Ctrl-C ends a run, whichever library is running at that moment."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Interrupt(BaseException):
    """Ctrl-C under a name that no library catches."""


@contextmanager
def interruptible() -> Iterator[None]:
    """End the context with KeyboardInterrupt if Ctrl-C is pressed in it.

    scikit-learn's neural networks catch KeyboardInterrupt and return a half-trained model, and an
    import may turn it into another error. Neither may pass for a result.
    """
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not on_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    pressed = False

    def interrupt(*_: object) -> None:
        nonlocal pressed
        pressed = True
        raise _Interrupt

    try:
        signal.signal(signal.SIGINT, interrupt)
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if pressed:
            raise KeyboardInterrupt from None


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Make Ctrl-C and a polite kill wait until the context ends. Windows has no way to do that."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
