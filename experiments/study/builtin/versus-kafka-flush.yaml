version: 1
name: versus-kafka-flush
title: Millrace against Apache Kafka, flushing before each answer
question: When every answer waits for the disk, which moves more records, and with what latency?
summary: versus
pairing: >-
  The flush pairing: Kafka with flush.messages=1 against Millrace at its default, with min.insync.replicas equal to the
  replicas. At acks=all both answer once every replica has flushed the batch.
notes:
  - Kafka's documentation advises against flush.messages=1. These figures are not those of a usual Kafka, and are never pooled with the main pairing's.

repeats: 3
warming: {run: 1s, most: 6}

workload:
  driver: raw
  record-size: 100
  partitions: 6
  # Kafka works on one request of a connection at a time, so a single client would hold it back.
  producers: 4
  consumers: 3
  producer: async
  acks: all
  warmup: 750ms
  duration: 4s
  retain: 3GiB
  properties:
    enable.idempotence: false
    max.in.flight.requests.per.connection: 5
    batch.size: 1000000
    linger.ms: 5
    compression.type: none

targets:
  millrace:
    kind: millrace
    title: Millrace
    side: subject
    topic-settings: {min.insync.replicas: $replicas}
  kafka:
    kind: kafka
    title: Apache Kafka
    side: baseline
    topic-settings: {flush.messages: 1}
    cold-start: 64s

role: headline
vary:
  brokers:
    "1": {workload: {replicas: 1}}
    "3": {workload: {replicas: 3, retain: 2GiB}, for: {kafka: {cold-start: 176s}}}

cells:
  - id: d
    title: (d) 16 sync producers
    workload: {producer: sync, producers: 16, properties: {linger.ms: 0}}

  - id: a
    title: (a) 100 B, 6 partitions, large batches

  - id: f
    title: (f) latency at half of Kafka's peak
    rate-from: {cell: a, target: kafka, share: 0.5}
