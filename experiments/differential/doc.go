// Package differential sends the same raw requests to Apache Kafka and to
// Millrace, and compares the answers. Every difference must be in the table of
// deliberate ones, from which docs/compatibility.md is generated.
//
//	go test -tags interop ./experiments/differential    starts Kafka and compares
//	go test ./experiments/differential -update          rewrites the page
//
// Without the tag no Kafka is needed, and the tests check the suite itself.
//
// It is internal to Millrace and not offered as API.
package differential
