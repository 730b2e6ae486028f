# Consumers come back to 2 GB of unread records while the producers go on.
# Take out the rate to drain with the producers stopped.
name: backlog under load
partitions: 16
producers: 2
consumers: 2
record-size: 1KiB
backlog: 2GB
rate: 20000
