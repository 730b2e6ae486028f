version: 1
name: retention
title: What deleting old segments costs
question: Do the rate and the tail of latency change when segments are being deleted all the time?
pairing: >-
  The main pairing: Kafka at its default against Millrace with write.caching=true and min.insync.replicas equal to the
  replicas. Neither waits for a flush.
notes:
  - >-
    The two cells of a load differ only in retention.bytes. Both roll segments of the same size, and retention is checked ten
    times a second. A run's broker.peak_data_bytes beside its produce.batch_bytes shows how much was deleted.
  - >-
    Deleting also gives pages back to the page cache, and may drop data before the system has written it. Both can make
    it the faster. The segments are small and young: deleting a large one from the disk may cost more at a time.

repeats: 8
interleave: true
warming: {most: 0}
quick-ceilings: true

workload:
  driver: raw
  record-size: 1KiB
  partitions: 6
  producers: 2
  consumers: 3
  acks: all
  # Deletion begins within the warm-up.
  warmup: 1s
  duration: 2500ms
  retain: 0
  topic-settings: {file.delete.delay.ms: 0}
  properties:
    enable.idempotence: false
    max.in.flight.requests.per.connection: 5
    batch.size: 1000000
    linger.ms: 1
    compression.type: none

targets:
  millrace:
    kind: millrace
    title: Millrace
    topic-settings: {write.caching: true, min.insync.replicas: $replicas}
    settings: {log.retention.check.interval.ms: 100}
  kafka:
    kind: kafka
    title: Apache Kafka
    settings: {log.retention.check.interval.ms: 100}
    cold-start: 64s

cells:
  - id: peak
    workload: {topic-settings: {segment.bytes: 16777216}}
    vary:
      segments:
        keeping: &keeping {workload: {topic-settings: {retention.bytes: 1073741824}}}
        deleting: {workload: {topic-settings: {retention.bytes: 33554432}}}

  - id: tail
    workload: {rate: 100000, topic-settings: {segment.bytes: 4194304}}
    vary:
      segments:
        keeping: *keeping
        deleting: {workload: {topic-settings: {retention.bytes: 8388608}}}

quick-cells: [tail]
