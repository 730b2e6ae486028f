// Package conformance tests a whole broker from outside, over loopback, against
// Kafka's protocol and Millrace's own promises.
//
// With MILLRACE_CONFORMANCE_BROKER=HOST:PORT, the tests that need only a broker
// with default settings run against that one, and the rest are skipped. That is
// how their expectations are checked against Apache Kafka. They leave their
// topics behind, so use a broker whose data does not matter.
//
// It is internal to Millrace and not offered as API.
package conformance
