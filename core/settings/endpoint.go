package settings

import (
	"errors"
	"net"
	"strconv"
)

// Endpoint is a host and a port. The zero Endpoint is "not set".
type Endpoint struct {
	Host string `json:"host"`
	Port uint16 `json:"port"`
}

// ParseEndpoint reads HOST:PORT.
func ParseEndpoint(text string) (Endpoint, error) {
	host, portText, err := net.SplitHostPort(text)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return Endpoint{}, errors.New("HOST:PORT, with a port up to 65535")
	}
	return Endpoint{Host: host, Port: uint16(port)}, nil
}

func (e Endpoint) String() string { return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port))) }

// Wildcard tells whether the host stands for every interface, and so is no
// address that a client could use.
func (e Endpoint) Wildcard() bool { return e.Host == "" || net.ParseIP(e.Host).IsUnspecified() }
