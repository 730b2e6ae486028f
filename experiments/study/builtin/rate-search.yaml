version: 1
name: rate-search
title: The highest rate that holds a p99 of 20 ms
question: How many 1 KiB records a second can Millrace flush and deliver with 99% of them read within 20 ms?

repeats: 1

workload:
  driver: raw
  record-size: 1KiB
  partitions: 6
  acks: all
  p99: 20ms # in place of a rate, this makes each repeat a search
  warmup: 500ms
  duration: 3s
  properties: {linger.ms: 1}

search: {latency: end-to-end, tolerance: 0.05, runs: 10}

targets:
  millrace: {kind: millrace, title: Millrace}

vary:
  replicas: [1, 3]
