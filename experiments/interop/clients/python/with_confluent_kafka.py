"""Drives confluent-kafka, which wraps librdkafka."""

import sys
import threading

from confluent_kafka import Consumer, KafkaException, Producer

import driver


def produce(bootstrap: str, topic: str, codec: str) -> None:
    producer = Producer({"bootstrap.servers": bootstrap, "compression.type": codec})
    outcomes = []
    for headers, key, value in driver.read_records():
        producer.produce(topic, value, key, headers=headers, on_delivery=lambda error, _: outcomes.append(error))
    producer.flush()
    for error in outcomes:
        if error is not None:
            raise KafkaException(error)


def consume(bootstrap: str, topic: str, group: str, stop: threading.Event) -> None:
    consumer = Consumer({"bootstrap.servers": bootstrap, "group.id": group, "auto.offset.reset": "earliest"})
    consumer.subscribe([topic])
    while not stop.is_set():
        message = consumer.poll(0.2)
        if message is None:
            continue
        if message.error():
            # librdkafka reports here what it goes on to recover from.
            print(message.error(), file=sys.stderr)
            continue
        driver.print_record(message.partition(), message.offset(), message.headers(), message.key(), message.value())
    consumer.close()


driver.run(produce, consume)
