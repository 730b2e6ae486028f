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
// It is internal to Millrace and not offered as API.
package interop
