version: 1
name: confluent-2020
title: The set-up of Confluent (2020)
question: What peak do three brokers reach with 1 KiB records in 100 partitions, and what is p99 at 200,000 a second?
pairing: >-
  The main pairing: Kafka at its default against Millrace with write.caching=true and min.insync.replicas equal to the
  replicas. Neither waits for a flush.
notes:
  - >-
    Published, on other hardware: a peak of 605 MiB/s with a p99 of 1,553 ms, and in another run a p99 of 5 ms at 200,000 records
    a second. Each broker had its own machine, with 8 virtual cores and two disks, and the clients had others.
  - The original's Java clients had machines to themselves. The raw driver stands in for them, as it takes least from the brokers.
  - >-
    The original raised a fixed rate in steps, for minutes each. This peak is flat out for seconds, in full batches, so its latency is queueing.
    A small machine may not hold 200,000 a second, and then has no figure for that row.
  - Kafka has min.insync.replicas=2, as published, and waits for every replica in sync. So Millrace is made to wait for all three.
  - >-
    The consumers divide the partitions without joining a group. A producer buffers 8 MiB, a request may hold as much,
    segments are 16 MiB, and Kafka's heap is 1 GiB.

repeats: 3
warming: {most: 0}
quick-ceilings: true

workload:
  driver: raw
  record-size: 1KiB
  partitions: 100
  replicas: 3
  producers: 4
  consumers: 4
  acks: all
  # The first batches of 300 new replicas take a while.
  warmup: 2500ms
  duration: 2500ms
  retain: 1GiB
  topic-settings: {segment.bytes: 16777216}
  properties:
    enable.idempotence: false
    max.in.flight.requests.per.connection: 5
    batch.size: 1048576
    linger.ms: 10
    compression.type: none
    max.partition.fetch.bytes: 10485760

targets:
  millrace:
    kind: millrace
    title: Millrace
    topic-settings: {write.caching: true, min.insync.replicas: $replicas}
  kafka:
    kind: kafka
    title: Apache Kafka
    topic-settings: {min.insync.replicas: 2}
    cold-start: 176s

cells:
  - id: peak
  - id: latency
    title: 200,000 records a second
    workload: {rate: 200000, properties: {linger.ms: 1}}

quick-cells: [peak]
