package millrace

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace/millrace/core/access"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/sasl"
)

// startAccess makes the guard, and the first user of a cluster that has none. It
// follows the broker's registration, so the guard begins with the latest ACLs.
func (b *Broker) startAccess(ctx context.Context) error {
	b.guard = access.New(b.settings, b.cluster.Image, b.logger)
	if policy := b.settings.Policy; policy.Enforced && !policy.OpenWithoutACL && len(policy.SuperUsers) == 0 && b.cluster.Image().ACLs.Len() == 0 {
		b.logger.Warn("there are no ACLs and no super.users, so no client can do anything")
	}
	name := b.settings.InitialUser
	if (name == "") != (b.settings.InitialPassword == "") {
		return errors.New("settings sasl.initial.user and sasl.initial.password need each other")
	}
	if name == "" || b.cluster.Image().Users.Len() > 0 {
		return nil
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
