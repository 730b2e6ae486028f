version: 1
name: acks
title: What acks costs, and what it risks
question: Which acks should a team choose, for the throughput, the latency and the loss that it can accept?
summary: acks
notes:
  - >-
    Both brokers have min.insync.replicas=2 at three replicas, as a team would choose, so that acks=all goes on with one broker gone.
    At acks=all Millrace then waits for two replicas and Kafka for every one in sync, which is more. So these figures
    compare settings within one broker, and versus-kafka compares the brokers.
  - Kafka has no write.caching. It runs at its default, which like write.caching=true does not wait for a flush.
  - >-
    A cell with a fault runs once, and a kill at acks=1 or all three times, at 10,000 records a second with 10 ms between brokers, and both brokers keep their
    default timeouts. Its count shows that a loss happens, and not its usual size, and a 0 promises nothing. A killed broker is a dead process, not a power cut.
  - Idempotence is off throughout, so that acks changes alone. A retry after a fault can therefore repeat or reorder records.

repeats: 3
# Runs this short are too noisy to show a steady rate. The cold start is judged instead.
warming: {run: 500ms, most: 1}

workload:
  driver: client
  record-size: 100
  partitions: 3
  warmup: 300ms
  duration: 1s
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
  kafka:
    kind: kafka
    title: Apache Kafka
    cold-start: 48s

# The ids read as matrix-sync16-acks-1-replicas-3-cached.
cells:
  - id: matrix
    vary:
      producer:
        sync16: {workload: {producer: sync, producers: 16, properties: {linger.ms: 0}}}
        sync256: {workload: {producer: sync, producers: 256, properties: {linger.ms: 0}}}
        sync1: &sync1 {workload: {producer: sync, producers: 1, properties: {linger.ms: 0}}}
        async: &async {workload: {producer: async}}
        forget: {workload: {producer: fire-and-forget}}
      acks: [0, 1, all]
      replicas: [1, 3]
      write.caching: &caching
        cached: {for: {millrace: {topic-settings: {write.caching: true}}}}
        flushed: {targets: [millrace], for: {millrace: {topic-settings: {write.caching: false}}}}

  # On loopback a follower has a batch almost at once, which hides what acks=all costs.
  - id: distant
    workload: {replicas: 3}
    vary:
      delay: [1ms, 10ms]
      producer: {sync1: *sync1, async: *async}
      acks: [1, all]
      write.caching: *caching

  - id: fault
    repeats: 1
    delay: 10ms
    # The default partitioner stays on one partition for a while, and could miss the fault.
    workload: {replicas: 3, rate: 10000, retain: 0, properties: {partitioner.class: round-robin}}
    vary:
      fault:
        # Kafka takes 9 s to give up on a broker, and 2 s more if that was its controller.
        isolate: {workload: {duration: 15s}, faults: [{at: 1s, do: isolate}, {at: 14s, do: heal}]}
        kill: {workload: {duration: 2s}, faults: [{at: 1s, do: kill}]}
      acks: [0, 1, all]
      write.caching: *caching

adjust:
  matrix-*-replicas-3: &three
    workload: {topic-settings: {min.insync.replicas: 2}}
    for: {kafka: {cold-start: 128s}}
  # The decision table takes nothing from these.
  matrix-sync16: {repeats: 2}
  matrix-sync256: {repeats: 2}
  matrix-forget: {repeats: 2}
  distant: *three
  # These count records, and no rate is taken from them.
  fault: {<<: *three, for: {kafka: {cold-start: 64s}}, warming: {most: 0}}
  # A kill loses only what had not left the leader, which may be nothing.
  fault-kill-acks-1: {repeats: 3}
  fault-kill-acks-all: {repeats: 3}

quick-cells:
  - matrix-sync1-*-replicas-3
  - matrix-async-*-replicas-3
  - distant-delay-10ms-sync1
  - fault-kill-acks-1-cached
  - fault-kill-acks-all-cached
