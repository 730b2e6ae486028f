version: 1
name: machine
title: Millrace against the machine
question: How close does Millrace come to what the machine can do, and what do more partitions, connections and data cost?
pairing: Millrace at its default, in which every record is flushed on a majority before it is acknowledged.
notes:
  - The disk-and-loopback ceiling has a sender and no reader. So large runs both without a consumer and with three.
  - The small writes go round their numbers of partitions five times, so that a slow minute falls on all alike.
  - In partitions and connections the rate is fixed, so the cost is the broker's CPU and memory.
  - In stored nothing is deleted below 12 GiB, and the levels are how long the load has run flat out before it is measured.

repeats: 3
warming: {most: 0}

workload:
  driver: raw
  record-size: 100
  partitions: 6
  producers: 4
  consumers: 3
  acks: all
  warmup: 1s
  duration: 3s
  retain: 2GiB
  properties:
    enable.idempotence: false
    max.in.flight.requests.per.connection: 5
    batch.size: 1000000
    linger.ms: 5
    compression.type: none

targets:
  millrace: {kind: millrace, title: Millrace}

# A broker keeps its memory from cell to cell, so those that need most go last.
cells:
  - id: connections
    title: 5,000 sync records a second
    repeats: 2
    workload: {producer: sync, rate: 5000, properties: {linger.ms: 0}}
    vary: {producers: [10, 100, 1000]}

  - id: large
    title: large batches
    workload: {duration: 5s}
    vary: {consumers: [0, 3]}

  - id: stored
    title: large batches behind stored data
    repeats: 2
    workload: {retain: 0, duration: 2s, topic-settings: {retention.bytes: 2147483648}}
    vary: {warmup: [200ms, 2s, 20s]}

  - id: small
    title: durable small writes
    repeats: 1
    workload:
      producer: sync
      producers: 100
      consumers: 1
      warmup: 750ms
      duration: 2500ms
      properties: {linger.ms: 0, partitioner.class: round-robin}
    vary:
      round: {a: {}, b: {}, c: {}, d: {}, e: {}}
      partitions: [1, 10, 100]

  - id: partitions
    title: a million records a second
    repeats: 2
    workload: {rate: 1000000, consumers: 1}
    vary: {partitions: [1, 10, 100, 1000]}

  - id: sustained
    title: a million records a second on three replicas, for ten minutes
    repeats: 1
    workload: {replicas: 3, rate: 1000000, consumers: 1, warmup: 5s, duration: 10m, retain: 1GiB}

quick-cells: [large, small-a, sustained]
