package millrace

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

func TestAWrongPasswordIsAnsweredLateOnBothPorts(t *testing.T) {
	t.Parallel()
	const delay = 400 * time.Millisecond
	w := watch(t, Config{Listen: "SASL_PLAINTEXT://127.0.0.1:0", Settings: map[string]string{
		"sasl.initial.user": "admin", "sasl.initial.password": "secret", "connection.failed.authentication.delay.ms": "400",
	}})
	for port, guess := range map[string]func(){
		"HTTP": func() { w.expect(http.StatusUnauthorized, "wrong", "GET /metrics", asUser("admin", "guess")) },
		"Kafka": func() {
			if err := w.client(kgo.SASL(plain.Auth{User: "admin", Pass: "guess"}.AsMechanism())).Ping(t.Context()); !errors.Is(err, kerr.SaslAuthenticationFailed) {
				t.Errorf("a wrong password gets %v", err)
			}
		},
	} {
		began := time.Now()
		if guess(); time.Since(began) < delay {
			t.Errorf("the %s port answered a guess after %v", port, time.Since(began))
		}
	}
}
