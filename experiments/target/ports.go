package target

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strconv"

	"github.com/millrace/millrace/experiments/target/child"
)

// Reserved ports lie below those that Linux and macOS give to outgoing
// connections and to port 0, so one stays free while its broker is down.
const (
	firstPort, lastPort = 20000, 32767
	portAttempts        = 1000
)

const loopbackHost = "127.0.0.1"

// Ports reserves ports for brokers, which must know their voters'
// before any of them listens. The zero value holds none.
type Ports struct {
	// held has the UDP port of each number, as a lock that every other Ports,
	// in any process, respects, and that does not stop a broker from listening.
	held []net.PacketConn
}

// Reserve returns a HOST:PORT on loopback that is free.
func (p *Ports) Reserve() (address string, err error) { return p.ReserveOn(loopbackHost) }

// ReserveOn returns a HOST:PORT that is free on one of this machine's addresses.
func (p *Ports) ReserveOn(host string) (address string, err error) {
	for range portAttempts {
		address = net.JoinHostPort(host, strconv.Itoa(firstPort+rand.IntN(lastPort-firstPort+1)))
		var lock net.PacketConn
		if lock, err = net.ListenPacket("udp", address); err != nil {
			continue
		}
		if err = CheckFree(address); err == nil {
			p.held = append(p.held, lock)
			return address, nil
		}
		_ = lock.Close()
	}
	return "", fmt.Errorf("find a free port: %w", err)
}

// ReserveNode returns free addresses for every listener that a node may have.
func (p *Ports) ReserveNode(host string) (a Addresses, err error) {
	for _, address := range []*string{&a.Client, &a.Quorum, &a.Replication, &a.HTTP} {
		if *address, err = p.ReserveOn(host); err != nil {
			break
		}
	}
	return a, err
}

// Release gives up every reservation.
func (p *Ports) Release() {
	for _, lock := range p.held {
		_ = lock.Close()
	}
	p.held = nil
}

// Loopback returns the HOST:PORT of a port on this machine alone.
func Loopback(port int) string { return net.JoinHostPort(loopbackHost, strconv.Itoa(port)) }

// CheckFree says why a broker could not listen on an address.
func CheckFree(address string) error {
	child.Forking.Lock()
	defer child.Forking.Unlock()
	listener, err := net.Listen("tcp", address)
	if err == nil {
		return listener.Close()
	}
	if failure, ok := errors.AsType[*os.SyscallError](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("cannot listen on %s: %w", address, err)
}
