package network

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
)

// Dial connects the clients or the operator to a broker's advertised address.
func (n *Network) Dial(_ context.Context, from Node, address string) (net.Conn, error) {
	near, far := net.Pipe()
	if !n.open(Pass{Broker: from}, address, far) {
		return nil, socketError("dial", syscall.ECONNREFUSED)
	}
	return pipe{near}, nil
}

// pipe fails as a socket does, because a client decides by the error whether to retry.
type pipe struct{ net.Conn }

func (p pipe) Read(into []byte) (int, error) {
	size, err := p.Conn.Read(into)
	if errors.Is(err, io.ErrClosedPipe) {
		err = net.ErrClosed
	}
	return size, err
}

func (p pipe) Write(content []byte) (int, error) {
	size, err := p.Conn.Write(content)
	if errors.Is(err, io.ErrClosedPipe) {
		err = socketError("write", syscall.EPIPE)
	}
	return size, err
}

func socketError(operation string, code syscall.Errno) error {
	return &net.OpError{Op: operation, Net: "tcp", Err: os.NewSyscallError(operation, code)}
}
