// Package operations follows docs/operations.md, block by block, on hosts that
// are namespaces. Its test has the build tag interop, and needs Linux and root.
//
// It is internal to Millrace and not offered as API.
package operations
