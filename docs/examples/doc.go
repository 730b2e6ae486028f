// Package examples holds short programs that show a client's choices, written
// with franz-go. Each runs against a real broker and has its output checked:
//
//	go test ./docs/examples -v
//
// docs/clients.md explains them. It is internal to Millrace and not offered as API.
package examples
