"""Importing a framework that may not be installed."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Goes around an adapter's imports. The error stays an `ImportError`, which is what callers catch there."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f'This adapter needs a package that is missing or too old ({error}). Run: pip install "memvouch[{extra}]"',
            name=error.name,
        ) from error
