"""What both Python drivers share. The interop package's documentation gives the arguments and the lines."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator

NULL = b"NULL"

Headers = list[tuple[str, bytes]]


def read_records() -> Iterator[tuple[Headers, bytes | None, bytes | None]]:
    """Yields the headers, key and value of each line of standard input."""
    for line in sys.stdin.buffer:
        headers, key, value = line.rstrip(b"\n").split(b"\t")
        pairs = (header.split(b":") for header in headers.split(b","))
        yield (
            [(name.decode(), content) for name, content in pairs],
            None if key == NULL else key,
            None if value == NULL else value,
        )


def print_record(partition: int, offset: int, headers: Headers, key: bytes | None, value: bytes | None) -> None:
    fields = (
        b"Partition:%d" % partition,
        b"Offset:%d" % offset,
        b",".join(name.encode() + b":" + content for name, content in headers),
        NULL if key is None else key,
        NULL if value is None else value,
    )
    sys.stdout.buffer.write(b"\t".join(fields) + b"\n")
    sys.stdout.buffer.flush()


def stop_on_sigterm() -> threading.Event:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    return stop


def run(produce: Callable[[str, str, str], None], consume: Callable[[str, str, str, threading.Event], None]) -> None:
    """Calls the function that the command line names. SIGTERM sets the consumer's event."""
    match sys.argv[1:]:
        case ["produce", bootstrap, topic, codec]:
            produce(bootstrap, topic, codec)
        case ["consume", bootstrap, topic, group]:
            consume(bootstrap, topic, group, stop_on_sigterm())
        case arguments:
            sys.exit(f"unknown arguments {arguments}")
