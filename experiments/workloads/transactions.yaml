# Exactly-once writers: each commits every 100 ms, as Kafka Streams does, and one transaction in twenty is aborted.
name: transactions
partitions: 12
producers: 4
record-size: 200
rate: 20000
transaction-time: 100ms
transaction-aborts: 0.05
