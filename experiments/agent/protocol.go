// Package agent is `millrace bench agent`, which runs brokers, load and probes
// on one host for a coordinator, and the client by which a coordinator asks.
//
// They speak JSON over one HTTP/2 connection with mutual TLS. That connection
// is the session: when it ends, the agent stops all that it started. No request
// names a program, a flag or a file.
//
// It is internal to Millrace and not offered as API.
package agent

import (
	"net/http"
	"time"

	"github.com/millrace/millrace/bench/machine"
)

// Protocol changes with any change to a call, or to what a record's stamp means.
const Protocol = 1

// DefaultPort is where an agent listens unless it is told otherwise.
const DefaultPort = 9470

const (
	protocolHeader = "Millrace-Agent-Protocol"
	sessionPath    = "/session"

	// connectTimeout covers the connection, the handshake and the greeting.
	connectTimeout = 5 * time.Second
	// DefaultSilence is how long either end waits on a peer that has stopped
	// answering. It outlasts a few retransmissions on a saturated link.
	DefaultSilence = 10 * time.Second

	maxHeaderBytes  = 8 << 10
	maxRequestBytes = 64 << 10
	maxAnswerBytes  = 256 << 20 // the audit of the largest workload, with many faults
	maxErrorBytes   = 4 << 10
	maxOpenCalls    = 250
)

// Call is one kind of request, with a question Q and an answer A.
type Call[Q, A any] struct {
	path  string
	limit int64 // of the question's bytes
}

func newCall[Q, A any](path string) Call[Q, A] { return Call[Q, A]{path, maxRequestBytes} }

// None is the question or the answer of a call that needs none.
type None struct{}

// Hello is what an agent says of itself.
type Hello struct {
	Build      machine.Build   `json:"build"`
	Machine    machine.Machine `json:"machine"`
	FileSystem string          `json:"file_system"`
	// Boot is the same for agents under one running kernel, or empty. It is not for storing.
	Boot string `json:"boot"`
}

var (
	// ReadClock answers with the agent's clock, which is monotonic from an arbitrary origin.
	ReadClock = newCall[None, time.Duration]("/clock")

	// endSession answers once everything has stopped and the data is gone.
	endSession = newCall[None, None]("/end")
)

// liveness makes a connection fail once its peer has been silent for so long.
func liveness(silence time.Duration) *http.HTTP2Config {
	return &http.HTTP2Config{
		SendPingTimeout: silence / 5, PingTimeout: silence - silence/5, WriteByteTimeout: silence, MaxConcurrentStreams: maxOpenCalls,
	}
}

func onlyHTTP2() *http.Protocols {
	var protocols http.Protocols
	protocols.SetHTTP2(true)
	return &protocols
}
