package millrace

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/core/access"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/sasl"
	"github.com/millrace/millrace/core/settings"
)

// startAccess makes the guard, and the first user of a cluster that has none. It
// follows the broker's registration, so the guard begins with the latest ACLs.
func (b *Broker) startAccess(ctx context.Context) error {
	b.guard = access.New(b.settings, b.cluster.Image, b.logger)
	b.warnOfAccess()
	name := b.settings.InitialUser
	// The password is often given for the first start alone.
	if b.cluster.Image().Users.Len() > 0 || name == "" && b.settings.InitialPassword == "" {
		return nil
	}
	if name == "" || b.settings.InitialPassword == "" {
		return errors.New("the cluster has no users, so settings sasl.initial.user and sasl.initial.password need each other")
	}
	change := sasl.NewChange(nil)
	change.IfNone = true
	for _, mechanism := range sasl.Scrams {
		credential, err := mechanism.FromPassword(string(b.settings.InitialPassword))
		if err != nil {
			return fmt.Errorf("setting sasl.initial.password: %w", err)
		}
		change.Edits = append(change.Edits, sasl.Edit{Name: name, Mechanism: mechanism, Credential: &credential})
	}
	b.logger.Info("creating the cluster's first user", "user", name)
	_, err := b.cluster.Propose(ctx, metadata.Command{Users: change})
	return err
}

// warnOfAccess names the settings that shut everyone out, or that let everyone past the ACLs.
func (b *Broker) warnOfAccess() {
	policy, image := b.settings.Policy, b.cluster.Image()
	if !policy.Enforced && image.ACLs.Len() > 0 {
		b.logger.Warn("the cluster has ACLs, and this broker ignores them, since authorizer.class.name is not set")
	} else if !policy.Enforced && len(policy.SuperUsers) > 0 {
		b.logger.Warn("every client may do everything, and not only super.users, since authorizer.class.name is not set")
	}
	if policy.Enforced && !policy.OpenWithoutACL && len(policy.SuperUsers) == 0 && image.ACLs.Len() == 0 {
		b.logger.Warn("there are no ACLs and no super.users, so no client can do anything")
	}
	closed := func(l settings.Listener) bool {
		return l.Protocol.SASL() && len(b.settings.LoginOn(l.Name).Passwords) == 0
	}
	if image.Users.Len() == 0 && b.settings.InitialUser == "" && slices.ContainsFunc(b.settings.Listeners, closed) {
		b.logger.Warn("a listener needs SASL, and the cluster has no users: set sasl.initial.user and sasl.initial.password")
	}
}
