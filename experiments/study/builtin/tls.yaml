version: 1
name: tls
title: What TLS costs
question: How much throughput, latency and CPU does Millrace give up when clients and peers use TLS?
summary: versus
pairing: >-
  The same program and settings on both sides, but for TLS 1.3 to the clients and mutual TLS between the brokers.
  The large batches are answered before the flush, so that the disk does not hide the cost. The sync writes wait for it.
notes:
  - >-
    The clients encrypt and decrypt on the same cores as the brokers, so throughput shows the cost to both.
    The brokers' CPU for each record shows theirs alone.
  - Connections are made before each run's window, so no handshake is measured.

repeats: 6
role: headline
warming: {run: 1s, most: 2}

workload:
  driver: raw
  record-size: 100
  partitions: 6
  acks: all
  warmup: 500ms
  duration: 2s
  retain: 3GiB

targets:
  tls: {kind: millrace, title: TLS, side: subject, tls: true}
  plaintext: {kind: millrace, title: Plaintext, side: baseline}

vary:
  brokers:
    "1": {workload: {replicas: 1}}
    "3": {workload: {replicas: 3, retain: 2GiB}}

cells:
  - id: batches
    title: 100 B, large batches
    workload: {topic-settings: {write.caching: true, min.insync.replicas: $replicas}}
  - id: sync
    title: 16 sync producers
    workload: {producer: sync, producers: 16}
  - id: latency
    title: latency at 100,000 records a second
    workload: {rate: 100000}
