package clientprops

import "net/http"

// HTTPClient returns a client for a broker's HTTP port, with the trust, the
// certificate and the login of its Kafka port. It keeps no connection open and
// follows no redirect, so the login goes only to the address that the user gave.
func (s *Security) HTTPClient() (*http.Client, error) {
	config, err := s.TLS()
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, DisableKeepAlives: true}
	return &http.Client{
		Transport:     loginTransport{transport, *s},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

// loginTransport adds the login to a request that has none, unless that would
// send in the clear a password that is otherwise encrypted.
type loginTransport struct {
	next     http.RoundTripper
	security Security
}

func (t loginTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	s := &t.security
	if s.logsIn() && request.Header.Get("Authorization") == "" && (request.URL.Scheme == "https" || !s.Encrypts()) {
		request = request.Clone(request.Context())
		request.SetBasicAuth(s.username, s.password)
	}
	return t.next.RoundTrip(request)
}
