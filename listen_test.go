package millrace

import (
	"net"
	"strings"
	"testing"

	"github.com/millrace/millrace/core/settings"
	"github.com/millrace/millrace/netio"
)

// pretended is a listener that only has an address.
type pretended struct {
	net.Listener
	host string
}

func (p pretended) Addr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(p.host), Port: 1} }

func TestPortsBeyondLoopbackAreWarnedOfUnlessProtected(t *testing.T) {
	const clients, peers, web = "clients authentication;", "brokers authentication;", "HTTP authentication;"
	for _, c := range [][3]string{
		{"127.0.0.1", "listeners=PLAINTEXT://:1", ""},
		{"::1", "listeners=PLAINTEXT://:1", ""},
		{"0.0.0.0", "listeners=PLAINTEXT://:1", clients + peers + web},
		{"::", "listeners=SSL://:1 ssl.client.auth=requested security.inter.broker.protocol=SSL", clients + web},
		{"192.0.2.1", "listeners=SSL://:1 ssl.client.auth=required", peers},
		{"192.0.2.1", "listeners=SASL_SSL://:1 security.inter.broker.protocol=SSL", ""},
		{"192.0.2.1", "listeners=SASL_SSL://:1 security.inter.broker.protocol=SSL http.listener.name=PLAINTEXT", web},
		{"192.0.2.1", "listeners=SASL_PLAINTEXT://:1", "clients encryption;" + peers + "HTTP encryption;"},
	} {
		given := map[string]string{}
		for _, line := range strings.Fields(c[1]) {
			name, value, _ := strings.Cut(line, "=")
			given[name] = value
		}
		parsed, err := settings.ParseBroker(given)
		if err != nil {
			t.Fatal(err)
		}
		port := pretended{host: c[0]}
		b := &Broker{settings: parsed, ports: ports{clients: []netio.Listener{{Listener: port}}, peers: port, web: port}}
		b.peerListener, _ = parsed.PeerListener(":1")
		b.webListener, _ = parsed.HTTPListener()
		got := ""
		for _, warning := range b.exposures() {
			words := strings.Fields(warning)
			got += words[2] + " " + strings.TrimSuffix(words[6], ":") + ";"
		}
		if got != c[2] {
			t.Errorf("%s with %s: %q", c[0], c[1], b.exposures())
		}
	}
}
