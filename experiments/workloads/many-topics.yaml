# Many quiet topics, so that batches are small and partitions are the load.
name: many topics
topics: 200
partitions: 2
producers: 10
consumers: 4
record-size: 1KiB
rate: 10000
duration: 30s
