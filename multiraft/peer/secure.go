package peer

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/millrace/millrace/core/buffer"
	"github.com/millrace/millrace/core/disk"
)

const (
	// copyChunk is how much of a file is read at a time, to be encrypted.
	copyChunk = 128 << 10
	// complaintInterval keeps a peer that redials, or a stranger, from flooding the log.
	complaintInterval = 10 * time.Second
)

// Security gives the TLS configuration of each new connection. Either must admit only brokers.
type Security interface {
	Server() *tls.Config
	Client(address string) *tls.Config
}

// Secure puts every connection under mutual TLS. It comes before Serve and any other use.
func (n *Network) Secure(security Security) { n.security = security }

// secureIncoming shakes hands, if the network is secured. Nothing else is read or said before that.
func (n *Network) secureIncoming(conn net.Conn) (net.Conn, error) {
	if n.security == nil {
		return conn, nil
	}
	secured := tls.Server(conn, n.security.Server())
	err := secured.Handshake()
	// A port probe connects and leaves.
	if err != nil && !errors.Is(err, io.EOF) && n.ctx.Err() == nil {
		n.complain(conn, err)
	}
	return secured, err
}

func (n *Network) complain(conn net.Conn, cause error) {
	n.refusals.Do(func() {
		n.logger.Warn("refusing a connection to the peer port", "from", conn.RemoteAddr(), "error", cause)
	})
}

func (n *Network) secureOutgoing(conn net.Conn, address string) (net.Conn, error) {
	if n.security == nil {
		return conn, nil
	}
	secured := tls.Client(conn, n.security.Client(address))
	err := secured.Handshake()
	if _, broken := errors.AsType[*os.SyscallError](err); broken || errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s hung up in the TLS handshake, as a broker without TLS does: %w", address, err)
	}
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, net.ErrClosed) {
		return nil, fmt.Errorf("%w at %s: %w", ErrRefused, address, err)
	}
	return secured, err
}

// explainAlert marks the error by which TLS 1.3 tells, after the handshake, that this broker was refused.
func explainAlert(err error, address string) error {
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return fmt.Errorf("%w at %s, whose log says why it does not take this broker's certificate: %w", ErrRefused, address, err)
	}
	return err
}

// copyRange stands in for sendfile.
func copyRange(conn net.Conn, bytes disk.Range) error {
	scratch := buffer.Get(int(min(bytes.Length, copyChunk)))
	defer scratch.Release()
	for bytes.Length > 0 {
		chunk := scratch.Bytes[:min(bytes.Length, copyChunk)]
		if err := bytes.CopyTo(chunk); err != nil {
			return err
		}
		if _, err := conn.Write(chunk); err != nil {
			return err
		}
		bytes.Position, bytes.Length = bytes.Position+int64(len(chunk)), bytes.Length-int64(len(chunk))
	}
	return nil
}
