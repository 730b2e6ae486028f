version: 1
name: netdb-2011
title: The set-up of Kreps, Narkhede and Rao (NetDB, 2011)
question: What do one producer without acknowledgements, and one consumer, get from one broker with 200-byte messages?
pairing: >-
  The main pairing: Kafka at its default against Millrace with write.caching=true and min.insync.replicas equal to the
  replicas. Neither waits for a flush.
notes:
  - >-
    Published, on other hardware: 50,000 messages a second in batches of 1, 400,000 in batches of 50, and 22,000 consumed.
    That was two machines with 8 cores and six disks each, on a 1 Gb link that the batches of 50 nearly filled.
  - The original sent and read ten million messages with the client and message format of 2011. These runs last seconds, and use franz-go.
  - >-
    Batches are limited in bytes, and two records fit the smallest. So a batch of 1 comes from a sync producer, which at
    acks=0 waits only until its record is written to the socket. Rates are what the broker stored.
  - The consumer fetches about 1,000 records at a time from the page cache, as in the original. Its backlog is written at acks=1.
  - The original's account of its tests gives no number of partitions. There is one here, so that a request holds one batch.

repeats: 3
interleave: true
warming: {run: 500ms, most: 1}
quick-ceilings: true

workload:
  driver: client
  record-size: 200
  partitions: 1
  consumers: 0
  acks: 0
  warmup: 400ms
  duration: 1500ms
  retain: 3GiB
  properties:
    enable.idempotence: false
    max.in.flight.requests.per.connection: 5
    batch.size: 10600 # 50 records
    compression.type: none

targets:
  millrace:
    kind: millrace
    title: Millrace
    topic-settings: {write.caching: true, min.insync.replicas: $replicas}
  kafka:
    kind: kafka
    title: Apache Kafka
    cold-start: 64s

cells:
  - id: row
    vary:
      row:
        # A cold start takes its load from the first cell, and this one also reads.
        consumer:
          title: one consumer
          workload: {consumers: 1, acks: 1, backlog: 200MB, properties: {fetch.max.bytes: 212000}}
        single: {title: batches of 1, workload: {producer: sync}}
        fifty: {title: batches of 50}

quick-cells: [row-fifty]
