version: 1
name: versus-self
title: Millrace against itself
question: Does the instrument find a difference where there is none?
summary: versus
pairing: Both targets are the same program with the same settings, so every ratio is truly 1.

repeats: 6
role: headline

workload:
  driver: raw
  record-size: 100
  partitions: 6
  acks: all
  warmup: 500ms
  duration: 2s
  retain: 3GiB
  topic-settings: {write.caching: true}

targets:
  first: {kind: millrace, title: Millrace A, side: subject}
  second: {kind: millrace, title: Millrace B, side: baseline}

cells:
  - id: async
    title: 100 B, large batches
  - id: sync
    title: 16 sync producers
    workload: {producer: sync, producers: 16}
  - id: latency
    title: latency at 100,000 records a second
    workload: {rate: 100000}
