"""Drives confluent-kafka, which wraps librdkafka."""

import sys
import threading

from confluent_kafka import Consumer, KafkaException, Message, Producer, TopicPartition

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


def poll(consumer: Consumer, most: int) -> list[Message]:
    messages = []
    for message in consumer.consume(most, 0.2):
        if message.error():
            # librdkafka reports here what it goes on to recover from.
            print(message.error(), file=sys.stderr)
        else:
            messages.append(message)
    return messages


def subscribe(bootstrap: str, topic: str, group: str, settings: dict[str, str]) -> Consumer:
    consumer = Consumer({"bootstrap.servers": bootstrap, "group.id": group, "auto.offset.reset": "earliest"} | settings)
    consumer.subscribe([topic])
    return consumer


def consume(bootstrap: str, topic: str, group: str, stop: threading.Event, protocol: str | None = None) -> None:
    consumer = subscribe(bootstrap, topic, group, {"group.protocol": protocol} if protocol else {})
    while not stop.is_set():
        # One at a time, since librdkafka may commit a record as soon as it has handed it over.
        for message in poll(consumer, 1):
            driver.print_record(message.partition(), message.offset(), message.headers(), message.key(), message.value())
    consumer.close()


def copy(bootstrap: str, topic: str, name: str, stop: threading.Event) -> None:
    producer = Producer({"bootstrap.servers": bootstrap, "transactional.id": name})
    producer.init_transactions()
    consumer = subscribe(bootstrap, topic, name, {"group.protocol": "consumer", "enable.auto.commit": "false"})
    while not stop.is_set():
        messages = poll(consumer, 500)
        if not messages:
            continue
        ends = {message.partition(): message.offset() + 1 for message in messages}
        offsets = [TopicPartition(topic, partition, end) for partition, end in ends.items()]
        for end_transaction in (producer.abort_transaction, producer.commit_transaction):
            producer.begin_transaction()
            for message in messages:
                producer.produce(name, message.value(), message.key(), message.partition(), headers=message.headers())
            producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
            producer.flush()
            end_transaction()
    consumer.close()


match sys.argv[1:]:
    case ["consume", bootstrap, topic, group, protocol]:
        consume(bootstrap, topic, group, driver.stop_on_sigterm(), protocol)
    case ["copy", bootstrap, topic, name]:
        copy(bootstrap, topic, name, driver.stop_on_sigterm())
    case _:
        driver.run(produce, consume)
