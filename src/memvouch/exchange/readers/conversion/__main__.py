"""Answers requests to convert documents until its input ends."""

import faulthandler
import sys
from importlib import import_module

import msgspec

from memvouch.exchange.readers.conversion import MOST_MEMORY, MOST_SECONDS, Converted


def convert(format: str, data: bytes) -> Converted:
    try:
        # MarkItDown takes a second to load, which a folder of PDFs is spared.
        module = import_module(f"{__package__}.{'pdf' if format == 'pdf' else 'markup'}")
        converted: Converted = getattr(module, f"from_{format}")(data)
    except ImportError:
        return Converted(problem="missing_extra")
    except MemoryError:
        return Converted(problem="document_too_large")
    except Exception:  # noqa: BLE001 - On a damaged file, the parsers raise errors of every kind.
        return Converted(problem="damaged_document")
    return converted


def main() -> None:
    requests, answers, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold the document.
        if not 0 <= resource.getrlimit(resource.RLIMIT_DATA)[0] < MOST_MEMORY:
            resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    while line := requests.readline():
        format, size = msgspec.json.decode(line)
        data = requests.read(size)
        faulthandler.dump_traceback_later(MOST_SECONDS, exit=True)
        answers.write(msgspec.json.encode(convert(format, data)) + b"\n")
        answers.flush()
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    main()
