version: 1
name: versus-kafka
title: Millrace against Apache Kafka
question: With the same promise of durability, which moves more records, and with what latency and memory?
summary: versus
pairing: >-
  The main pairing: Kafka at its default against Millrace with write.caching=true and min.insync.replicas equal to the
  replicas. At acks=all both answer once every replica has written the batch, and neither waits for a flush.
notes:
  - Windows are a few seconds long, so they show neither a page cache that is full nor long garbage collections. --duration lengthens them.
  - The latency cells run both brokers at the same rate, half of Kafka's median in cell a with the same driver, brokers and batch settings.
  - A request may hold up to 16 MiB, where Java's producer stops at 1 MiB. Large requests raise the memory that both brokers need.

repeats: 3
warming: {run: 1s, most: 6}

workload:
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
    topic-settings: {write.caching: true, min.insync.replicas: $replicas}
  kafka:
    kind: kafka
    title: Apache Kafka
    side: baseline
    # On two cores one JVM's rate rises for about a minute, and three take their turns at compiling.
    cold-start: 64s

# Every cell runs four ways, as in a-1-raw, a-1-client, a-3-raw and a-3-client.
vary:
  brokers:
    "1": {workload: {replicas: 1}}
    "3": {workload: {replicas: 3, retain: 2GiB}, for: {kafka: {cold-start: 176s}}}
  driver:
    raw: {workload: {driver: raw}, role: headline, repeats: 4}
    client: {workload: {driver: client, duration: 2500ms}, beside: raw, warming: {most: 5}}

cells:
  - id: a
    title: (a) 100 B, 6 partitions, large batches

  - id: f
    title: (f) latency at half of Kafka's peak
    rate-from: {cell: a, target: kafka, share: 0.5}

  # Segments as small as `retain` gives 100 partitions would have a broker roll dozens a second.
  - id: b
    title: (b) 1 KiB, 100 partitions
    workload: {record-size: 1KiB, partitions: 100, topic-settings: {segment.bytes: 33554432}}

  # Flat out, batches grow until they fill a producer's buffer. This one leaves about 20 records for each partition.
  - id: c
    title: (c) keyed, 50 producers, 100 partitions
    workload:
      keys: uniform
      producers: 50
      partitions: 100
      properties: {buffer.memory: 262144}
      topic-settings: {segment.bytes: 33554432}

  - id: e
    title: (e) consuming a backlog
    workload: {backlog: 1200MB}

  # Sync producers go last: their rate depends most on compiled code, and all that precedes them warms a JVM.
  - id: d
    title: (d) 16 sync producers
    workload: {producer: sync, producers: 16, properties: {linger.ms: 0}}
    warming: {run: 2s}

adjust:
  # The first batches of 300 new replicas take a while.
  b-3: &wide {workload: {warmup: 2500ms}, warming: {run: 2s, most: 5}}
  c-3: *wide
  # Three brokers on one disk take long to write a backlog.
  e-3-raw: {workload: {backlog: 800MB}}
  # The client driver takes longer to write a backlog, and to read it.
  e-*-client: {workload: {backlog: 400MB}}
  a-1-raw: {for: {kafka: {heap-search: [64MiB, 96MiB, 128MiB, 192MiB, 256MiB, 384MiB, 512MiB]}}}

quick-cells: ["*-raw", a]
