"""How every command ends when it cannot go on."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Bad input and failed files get one line. Anything else is a bug, and keeps its traceback."""
    try:
        yield
    except KeyboardInterrupt:
        print("\nstopped; the same command resumes", file=sys.stderr)
        sys.exit(130)
    except (OSError, ValueError) as error:
        named = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
        sys.exit(f"error: {' '.join((named or str(error)).split())}")
