package clientprops

import (
	"crypto/x509"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestAnEncryptedLoginIsNeverSentInTheClear(t *testing.T) {
	var unencrypted *httptest.Server
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/away" {
			w.Header().Set("Location", unencrypted.URL)
			w.WriteHeader(http.StatusFound)
			_, _ = io.WriteString(w, "not followed")
			return
		}
		_, password, _ := r.BasicAuth()
		_, _ = io.WriteString(w, password)
	})
	unencrypted = httptest.NewServer(echo)
	defer unencrypted.Close()
	encrypted := httptest.NewTLSServer(echo)
	defer encrypted.Close()
	const login = "sasl.mechanism=PLAIN|sasl.username=ann|sasl.password=hunter2|security.protocol="
	withTLS := login + "SASL_SSL|ssl.ca.pem=" + string(certificatesPEM([]*x509.Certificate{encrypted.Certificate()}))
	for _, c := range []struct{ properties, url, want string }{
		{withTLS, encrypted.URL, "hunter2"},
		{withTLS, unencrypted.URL, ""},
		{login + "SASL_PLAINTEXT", unencrypted.URL, "hunter2"},
		{login + "SASL_PLAINTEXT", unencrypted.URL + "/away", "not followed"},
		{login + "SASL_PLAINTEXT", "http://bob:other@" + unencrypted.Listener.Addr().String(), "other"},
	} {
		config := must(secured(c.properties))
		response := must(must(config.Security.HTTPClient()).Get(c.url))
		if got := string(must(io.ReadAll(response.Body))); got != c.want {
			t.Errorf("%s got %q, want %q", c.url, got, c.want)
		}
		_ = response.Body.Close()
	}
}
