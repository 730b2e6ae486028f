"""Tries librdkafka with many credentials. The interop package's documentation gives the arguments and the lines."""

import sys
from pathlib import Path

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer


def write(settings: dict[str, str], topic: str) -> int:
    """Returns the offset of a new record, or raises the first error, which librdkafka itself would retry."""
    errors: list[KafkaError] = []
    stored: list[Message] = []
    producer = Producer(settings | {"error_cb": errors.append})
    producer.produce(topic, b"from librdkafka", on_delivery=lambda error, message: errors.append(error) if error else stored.append(message))
    while not errors and not stored:
        producer.poll(0.05)
    if errors:
        producer.purge()
        raise KafkaException(errors[0])
    return stored[0].offset()


def round_trip(settings: dict[str, str], topic: str) -> str:
    offset = write(settings, topic)
    consumer = Consumer(settings | {"group.id": topic + "-librdkafka", "auto.offset.reset": "earliest", "fetch.wait.max.ms": "10"})
    try:
        consumer.subscribe([topic])
        while True:
            message = consumer.poll(1)
            if message is not None and message.error():
                raise KafkaException(message.error())
            if message is not None and message.offset() == offset:
                consumer.commit(message, asynchronous=False)
                return "read " + message.value().decode()
    finally:
        consumer.close()


for path, name in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
    try:
        print(round_trip(dict(line.split("=", 1) for line in Path(path).read_text().splitlines()), name))
    except KafkaException as refused:
        print(str(refused).replace("\n", " "))
