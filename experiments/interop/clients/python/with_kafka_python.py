"""Drives kafka-python."""

import logging
import threading

from kafka import KafkaConsumer, KafkaProducer

import driver


def produce(bootstrap: str, topic: str, codec: str) -> None:
    producer = KafkaProducer(bootstrap_servers=bootstrap.split(","), compression_type=None if codec == "none" else codec)
    answers = [producer.send(topic, value, key, headers) for headers, key, value in driver.read_records()]
    for answer in answers:
        answer.get()
    producer.close()


def consume(bootstrap: str, topic: str, group: str, stop: threading.Event) -> None:
    consumer = KafkaConsumer(topic, bootstrap_servers=bootstrap.split(","), group_id=group, auto_offset_reset="earliest")
    while not stop.is_set():
        for records in consumer.poll(timeout_ms=1000).values():
            for record in records:
                driver.print_record(record.partition, record.offset, record.headers, record.key, record.value)
    consumer.close()


logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(name)s %(message)s")
driver.run(produce, consume)
