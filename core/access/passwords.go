package access

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"runtime"
	"sync"

	"github.com/millrace/millrace/core/sasl"
)

// passwords keeps the slow hashing of passwords from being repeated, and from
// taking all processors.
type passwords struct {
	key []byte
	// hashing has a slot for each password that is being hashed.
	hashing chan struct{}

	mu sync.RWMutex
	// proven has the fingerprints of the passwords that were right. A credential is
	// part of one, so a changed or deleted user matches none.
	proven map[fingerprint]bool
}

type fingerprint [sha256.Size]byte

func (p *passwords) start() {
	p.key, p.hashing, p.proven = []byte(rand.Text()), make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1)), map[fingerprint]bool{}
}

func (p *passwords) fingerprint(storedKey []byte, password string) fingerprint {
	mac := hmac.New(sha256.New, p.key)
	_, _ = mac.Write(append(append([]byte{byte(len(storedKey))}, storedKey...), password...))
	return fingerprint(mac.Sum(nil))
}

func (p *passwords) known(f fingerprint) bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.proven[f]
}

func (p *passwords) remember(f fingerprint) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.proven) >= sasl.MaxUsers {
		clear(p.proven)
	}
	p.proven[f] = true
}

// CheckPassword returns the principal of a listener's own user, or of one of the
// cluster's. It takes microseconds for a password that was right before, and
// otherwise waits its turn to hash it, as long for an unknown name as for a known
// one. Its error is sasl.ErrRefused, or the context's.
func (g *Guard) CheckPassword(ctx context.Context, listener, name, password string) (string, error) {
	p, users := &g.passwords, g.image().Users
	own, isOwn := g.settings.LoginOn(listener).Passwords[name]
	right := p.fingerprint(nil, string(own)) == p.fingerprint(nil, password) && isOwn
	credentials := make([]sasl.Credential, len(sasl.Scrams))
	for i, m := range sasl.Scrams {
		credentials[i] = users.Challenge(name, m)
		right = right || p.known(p.fingerprint(credentials[i].StoredKey, password))
	}
	if right {
		return Principal(name), nil
	}
	select {
	case p.hashing <- struct{}{}:
		defer func() { <-p.hashing }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	for i, m := range sasl.Scrams {
		// Many clients of one user may have waited here together.
		if f := p.fingerprint(credentials[i].StoredKey, password); p.known(f) || m.Verify(credentials[i], password) {
			p.remember(f)
			return Principal(name), nil
		}
	}
	return "", sasl.ErrRefused
}
