version: 1
name: linkedin-2014
title: The set-up of Kreps (LinkedIn, 2014)
question: What do three brokers give one and three clients with 100-byte records in small batches, and with what latency?
pairing: >-
  The main pairing: Kafka at its default against Millrace with write.caching=true and min.insync.replicas equal to the
  replicas. Neither waits for a flush.
notes:
  - >-
    Published, on other hardware, in records a second: 821,557 from one producer unreplicated, 786,980 with 3 replicas at acks=1,
    421,823 at acks=all, and 2,024,032 from three producers; 940,521 to one consumer and 2,615,968 to three. End to end,
    2, 3 and 14 ms at p50, p99 and p99.9. That was six machines on 1 Gb links, three of them for the brokers.
  - >-
    The original moved 50 million records with the Java client of 2014. These runs last seconds, and use franz-go. A producer buffers
    8 MiB and not 64, which would take longer to fill and empty than a run lasts. Records go round the partitions, without a linger.
  - >-
    Consumers read a backlog from the page cache, which is written at acks=all in batches of 64,000 bytes. Each of the three
    reads all of it, and their rates are added. They join no group.
  - The original timed one record at a time, for 5,000. Here they are sent at a fixed 400 a second, so p99.9 rests on a few records.
  - The original's sweeps of stored data and of record size, and its run of a producer beside a consumer, are left out.

repeats: 3
brokers: 3
interleave: true
warming: {most: 0}
quick-ceilings: true

workload:
  driver: client
  record-size: 100
  partitions: 6
  replicas: 3
  consumers: 0
  acks: 1
  warmup: 500ms
  duration: 1500ms
  retain: 2GiB
  properties:
    enable.idempotence: false
    max.in.flight.requests.per.connection: 5
    batch.size: 8196
    linger.ms: 0
    compression.type: none
    partitioner.class: round-robin

targets:
  millrace:
    kind: millrace
    title: Millrace
    topic-settings: {write.caching: true, min.insync.replicas: $replicas}
  kafka:
    kind: kafka
    title: Apache Kafka
    cold-start: 176s

cells:
  - id: row
    vary:
      row:
        # A cold start takes its load from the first cell, and this one also replicates and reads.
        consumer:
          title: one consumer
          workload: &backlog {consumers: 1, backlog: 100MB, acks: all, properties: {batch.size: 64000}}
        consumers: {title: three consumers, workload: {<<: *backlog, groups: 3}}
        unreplicated: {title: "one producer, one replica", workload: {replicas: 1}}
        leader: {title: "one producer, acks=1"}
        all: {title: "one producer, acks=all", workload: {acks: all, properties: {batch.size: 64000}}}
        producers: {title: "three producers, acks=1", workload: {producers: 3}}

  - id: latency
    title: end to end
    workload: {consumers: 1, rate: 400, duration: 2500ms}

quick-cells: [row-leader]
