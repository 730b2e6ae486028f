"""Drives Confluent's Avro serializer and registry client: with_confluent_avro.py BOOTSTRAP URLS TOPIC.

It answers each line of JSON on its standard input with one line: the result of the method that the line names.
"""

import json
import sys
import uuid
from datetime import datetime, timezone
from decimal import Decimal

from confluent_kafka import Consumer, KafkaException, Producer
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.serialization import MessageField, SerializationContext

BOOTSTRAP, URLS, TOPIC = sys.argv[1:]
KEY, VALUE = SerializationContext(TOPIC, MessageField.KEY), SerializationContext(TOPIC, MessageField.VALUE)


def from_json(order: dict) -> dict:
    return order | {"total": Decimal(order["total"]), "at": datetime.fromisoformat(order["at"]), "seal": order["seal"].encode("latin-1")}


def to_json(order: dict) -> dict:
    at = order["at"].astimezone(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return order | {"total": str(order["total"]), "at": at, "seal": order["seal"].decode("latin-1")}


def expect(got: object, want: object) -> None:
    if got != want:
        raise AssertionError(f"got {got!r}, want {want!r}")


def refusal(action) -> tuple[int, int]:
    try:
        action()
    except SchemaRegistryError as error:
        return error.http_status_code, error.error_code
    raise AssertionError("the registry did not refuse")


class Application:
    """Its producer and its registry client last through every broker's death."""

    def __init__(self) -> None:
        self.registry = SchemaRegistryClient({"url": URLS})
        self.producer = Producer({"bootstrap.servers": BOOTSTRAP, "enable.idempotence": True})

    def write(self, schema: str, orders: list[dict]) -> None:
        keys, values, outcomes = AvroSerializer(self.registry, '"long"'), AvroSerializer(self.registry, schema), []
        for order in orders:
            self.producer.produce(TOPIC, values(from_json(order), VALUE), keys(order["id"], KEY), on_delivery=lambda error, _: outcomes.append(error))
        self.producer.flush()
        expect(outcomes, [None] * len(orders))

    def read(self, schema: str, count: int) -> list[dict]:
        # A new client has nothing cached.
        registry, orders = SchemaRegistryClient({"url": URLS}), []
        keys, values = AvroDeserializer(registry), AvroDeserializer(registry, schema)
        consumer = Consumer({"bootstrap.servers": BOOTSTRAP, "group.id": str(uuid.uuid4()), "auto.offset.reset": "earliest", "enable.auto.commit": False})
        consumer.subscribe([TOPIC])
        while len(orders) < count:
            if (message := consumer.poll(1)) is None:
                continue
            if message.error():
                raise KafkaException(message.error())
            orders.append(to_json(values(message.value(), VALUE)))
            expect(keys(message.key(), KEY), orders[-1]["id"])
        consumer.close()
        return orders

    def administer(self) -> None:
        registry = self.registry
        unit = Schema('{"type":"enum","name":"py.Unit","symbols":["EUR"]}', "AVRO")
        text = '{"type":"record","name":"py.Price","fields":[{"name":"unit","type":"py.Unit"},{"name":"amount","type":"double"}]}'
        price = Schema(text, "AVRO", [SchemaReference("py.Unit", "py/unit", 1)])
        unit_id = registry.register_schema("py/unit", unit, normalize_schemas=True)
        expect(registry.lookup_schema("py/unit", unit).schema_id, unit_id)
        expect(registry.get_latest_version("py/unit").version, 1)

        # The deserializer refuses a value of under six bytes, even if its schema's id is in a header.
        context, value = SerializationContext("py", MessageField.VALUE, []), {"unit": "EUR", "amount": 1.5}
        for conf in {}, {"auto.register.schemas": False}, {"auto.register.schemas": False, "use.latest.version": True}, {"schema.id.serializer": header_schema_id_serializer}:
            written = AvroSerializer(SchemaRegistryClient({"url": URLS}), price, conf=conf)(value, context)
            expect(AvroDeserializer(SchemaRegistryClient({"url": URLS}))(written, context), value)
        expect(registry.get_versions("py-value"), [1])
        expect({"py/unit", "py-value"} <= set(registry.get_subjects()), True)

        expect(registry.get_compatibility(), "BACKWARD")
        registry.set_compatibility("py/unit", "FULL")
        expect(registry.get_compatibility("py/unit"), "FULL")
        expect(registry.test_compatibility("py/unit", Schema(unit.schema_str.replace('"EUR"', '"EUR","USD"'), "AVRO")), False)
        expect(refusal(lambda: registry.delete_subject("py/unit")), (422, 42206))
        expect(registry.delete_version("py-value", 1), 1)
        expect(registry.delete_subject("py/unit"), [1])
        expect(refusal(lambda: registry.get_versions("py/unit")), (404, 40401))
        expect(refusal(lambda: registry.get_schema(1 << 30)), (404, 40403))


application = Application()
for line in sys.stdin:
    arguments = json.loads(line)
    try:
        answer = {"result": getattr(application, arguments.pop("method"))(**arguments)}
    except SchemaRegistryError as refused:
        answer = {"refusal": f"{refused.http_status_code}: {refused.error_message}"}
    print(json.dumps(answer), flush=True)
