package millrace

import (
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/millrace/millrace/core/disk"
)

// The HTTP port takes maxHTTPConnections, or fewHTTPConnections while descriptors
// are scarce, since that is when an operator needs it.
const maxHTTPConnections, fewHTTPConnections = 512, 8

// httpVisitors bounds the connections to the HTTP port. At the limit it closes the one
// that has been without a request for longest, so silent ones cannot keep a probe out.
// If all the others are being answered, that is the newcomer.
type httpVisitors struct {
	mu sync.Mutex
	// open has the time since which each has been awaited, or the zero time while it is being answered.
	open map[net.Conn]time.Time
}

// note is an http.Server's ConnState.
func (v *httpVisitors) note(connection net.Conn, state http.ConnState) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch _, counted := v.open[connection]; {
	case state == http.StateNew:
		v.open[connection] = time.Now()
		if len(v.open) > maxHTTPConnections || len(v.open) > fewHTTPConnections && disk.DescriptorsScarce() {
			v.evict(connection)
		}
	case !counted:
	case state == http.StateActive:
		v.open[connection] = time.Time{}
	case state == http.StateIdle:
		v.open[connection] = time.Now()
	default:
		delete(v.open, connection)
	}
}

func (v *httpVisitors) evict(oldest net.Conn) {
	for connection, since := range v.open {
		if !since.IsZero() && since.Before(v.open[oldest]) {
			oldest = connection
		}
	}
	delete(v.open, oldest)
	// TLS would wait to say goodbye.
	if secured, is := oldest.(*tls.Conn); is {
		oldest = secured.NetConn()
	}
	_ = oldest.Close()
}
