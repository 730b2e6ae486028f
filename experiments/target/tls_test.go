package target

import (
	"crypto/tls"
	"encoding/json"
	"strings"
	"testing"

	"github.com/millrace/millrace/bench/runner"
)

func TestATargetWithTLSEncryptsBothPortsAndRecordsNoPath(t *testing.T) {
	t.Parallel()
	running := openReal(t, Spec{Brokers: 2, TLS: true})
	measured, err := MeasureOn(t.Context(), running, smallLoad(2), runner.Options{})
	must(t, err)
	stored, err := json.Marshal(measured)
	must(t, err)
	if !measured.Audit.Clean || measured.Client.Properties["security.protocol"] != "SSL" || strings.Contains(string(stored), "store.location") {
		t.Errorf("got %s", stored)
	}
	trust, err := tlsOf(running)
	must(t, err)
	listen := running.(*cluster).nodes[0].spec.Listen
	for _, address := range []string{listen.Client, listen.Quorum} {
		connection, err := tls.Dial("tcp", address, trust)
		must(t, err)
		if version := connection.ConnectionState().Version; version != tls.VersionTLS13 {
			t.Errorf("%s speaks %s", address, tls.VersionName(version))
		}
		_ = connection.Close()
	}
}
