// Package interop tests a cluster of real Millrace processes with other
// people's Kafka clients and tools. Those tests have the build tag interop, and
// run.sh installs what they need and runs them.
//
// Each library has a small driver under clients/, which takes one of
//
//	produce BOOTSTRAP TOPIC CODEC
//	consume BOOTSTRAP TOPIC GROUP
//
// A producer sends the lines of its standard input, and exits with 0 only if
// all were acknowledged. A consumer prints a line for each record before it
// commits that record, and leaves its group on SIGTERM. The lines are those of
// Kafka's console tools, with tabs between the fields and NULL for a null:
//
//	in:                         name:value,name:value | key | value
//	out: Partition:P | Offset:O | name:value,name:value | key | value
//
// The drivers of Java and confluent-kafka also take
//
//	consume BOOTSTRAP TOPIC GROUP consumer
//	copy BOOTSTRAP TOPIC NAME
//
// The first consumes with KIP-848's protocol. So does the second, and it writes
// each record to the same partition of the topic NAME, in transactions that also
// commit its offsets. It does each transaction twice, and aborts the first. NAME
// is its group and its transactional id too.
//
// Secured.java and secured.py take pairs of a properties file and a topic. For
// each they write a record, read it back in a group and commit, and print one
// line: "read" and the value, or the error.
//
// It is internal to Millrace and not offered as API.
package interop
