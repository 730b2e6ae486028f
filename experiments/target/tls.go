package target

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/workload"
	"github.com/millrace/millrace/bench/yamlfile"
	"github.com/millrace/millrace/experiments/target/authority"
)

// certificates are those of one target with TLS. They go when it stops, as its data does.
type certificates struct {
	folder    *dataFolder
	authority *authority.Authority
	// broker is every broker's, so they know each other by its subject.
	broker authority.Identity
}

func newCertificates(parent string) (c *certificates, err error) {
	c = &certificates{}
	if c.folder, err = newDataFolder(parent); err != nil {
		return nil, err
	}
	if c.authority, err = authority.New(c.folder.path, "experiment"); err == nil {
		c.broker, err = c.authority.Issue("broker", loopbackHost)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("make certificates: %w", err), c.folder.remove())
	}
	return c, nil
}

// secure makes a broker take clients and peers only over TLS. It returns the
// settings that a result should record.
func (c *certificates) secure(launch *Launch) (recorded map[string]string) {
	// The metrics are not what is measured.
	recorded = map[string]string{"http.listener.name": "PLAINTEXT"}
	if launch.PeerListen != "" {
		recorded["security.inter.broker.protocol"] = "SSL"
	}
	launch.Listen = "SSL://" + launch.Listen
	maps.Copy(launch.Settings, recorded)
	launch.Settings["ssl.keystore.location"], launch.Settings["ssl.truststore.location"] = c.broker.Both, c.authority.File
	return recorded
}

func (c *certificates) clientProperties() map[string]string {
	return map[string]string{"security.protocol": "SSL", "ssl.truststore.location": c.authority.File}
}

// admit gives a workload's clients what they need to reach a target.
func admit(load *workload.Workload, running Running) error {
	properties := running.ClientProperties()
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if err := load.SetProperty(name, yamlfile.Scalar("the target", properties[name])); err != nil {
			return err
		}
	}
	return nil
}

// tlsOf returns nil for a target without TLS.
func tlsOf(running Running) (*tls.Config, error) {
	config := clientprops.Defaults()
	for name, value := range running.ClientProperties() {
		if err := config.Set(name, value); err != nil {
			return nil, err
		}
	}
	return config.Security.TLS()
}
