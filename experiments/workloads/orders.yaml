# A service's events: mostly small, keyed by customers of whom a few are busy,
# and read by three applications.
name: orders
partitions: 24
producers: 8
groups: 3
consumers: 2
subscribe: true

record-size:
  200: 90
  2KiB: 9
  32KiB: 1
keys: zipf
key-count: 100000
payload-compressible: 0.6

rate: 20000
warmup: 5s
duration: 30s
properties:
  compression.type: lz4
