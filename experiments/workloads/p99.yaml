# The highest rate at which 99% of records reach a consumer within 10 ms.
name: p99 within 10 ms
record-size: 1KiB
p99: 10ms
warmup: 1s
duration: 5s
properties:
  linger.ms: 1
