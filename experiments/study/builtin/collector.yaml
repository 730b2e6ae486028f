version: 1
name: collector
title: What the garbage collector's settings do to latency
question: At one fixed rate, how do G1's heap and pause target on Kafka, and GOGC and GOMEMLIMIT on Millrace, move the tail of latency?
pairing: >-
  The main pairing: Kafka at its default against Millrace with write.caching=true and min.insync.replicas equal to the
  replicas. Neither waits for a flush.
notes:
  - Each target differs from its broker's default in one setting, chosen to make the collector run more often.
  - >-
    Kafka's default is a heap of 1 GiB and a pause target of 20 ms. Millrace's is to pace the collector itself, leaving its
    pooled buffers out of the count. GOGC replaces that pacing, and GOMEMLIMIT applies on top of it.
  - No segment is closed or deleted during a run. Collections are not counted, and pauses rarer than a few seconds would not show.

repeats: 8
warming: {run: 1s, most: 1}
quick-ceilings: true

workload:
  driver: raw
  record-size: 1KiB
  partitions: 6
  producers: 2
  consumers: 1
  acks: all
  rate: 100000
  warmup: 400ms
  duration: 3s
  retain: 0
  properties:
    enable.idempotence: false
    max.in.flight.requests.per.connection: 5
    batch.size: 1000000
    linger.ms: 1
    compression.type: none

targets:
  millrace: &millrace
    kind: millrace
    title: Millrace
    topic-settings: {write.caching: true, min.insync.replicas: $replicas}
  millrace-gogc: {<<: *millrace, title: "Millrace, GOGC=10", gogc: 10}
  millrace-limit: {<<: *millrace, title: "Millrace, GOMEMLIMIT=32MiB", gomemlimit: 32MiB}
  kafka: &kafka
    kind: kafka
    title: Apache Kafka
    cold-start: 64s
  kafka-heap: {<<: *kafka, title: "Apache Kafka, a 128 MiB heap", heap: 128MiB}
  kafka-pause: {<<: *kafka, title: "Apache Kafka, a 2 ms pause target", pause-target: 2ms}

cells:
  - id: tail
    title: 100,000 records of 1 KiB a second

quick-cells: [tail]
