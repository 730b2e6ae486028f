package api

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/refusal"
	"github.com/millrace/millrace/core/sasl"
)

// userEdits gathers a request's edits. A user's are made together, or not at all.
type userEdits struct {
	edits   []sasl.Edit
	refused map[string]error
	edited  map[sasl.Edit]bool
}

// alterUsers answers AlterUserScramCredentials.
func (c call) alterUsers(request *kmsg.AlterUserSCRAMCredentialsRequest, response *kmsg.AlterUserSCRAMCredentialsResponse) {
	c, cancel := c.within(0)
	defer cancel()
	image, err := c.catchUp()
	if err != nil {
		refuseAlterUsers(request, response, err)
		return
	}
	all := userEdits{refused: map[string]error{}, edited: map[sasl.Edit]bool{}}
	for _, asked := range request.Deletions {
		all.add(asked.Name, asked.Mechanism, func(m sasl.Mechanism) (*sasl.Credential, error) {
			if _, has := image.Users.Credential(asked.Name, m); !has {
				return nil, refusal.New(kerr.ResourceNotFound, "the user has no credential for %s", m)
			}
			return nil, nil
		})
	}
	for _, asked := range request.Upsertions {
		all.add(asked.Name, asked.Mechanism, func(m sasl.Mechanism) (*sasl.Credential, error) {
			credential, err := m.FromSalted(asked.SaltedPassword, asked.Salt, int(asked.Iterations))
			return &credential, err
		})
	}
	if edits := slices.DeleteFunc(all.edits, func(e sasl.Edit) bool { return all.refused[e.Name] != nil }); len(edits) > 0 {
		_, err = c.Cluster.Propose(c.ctx, metadata.Command{Users: sasl.NewChange(edits)})
	}
	answerUsers(request, response, func(name string) error { return cmp.Or(all.refused[name], err) })
}

func (all *userEdits) add(name string, mechanism int8, credential func(sasl.Mechanism) (*sasl.Credential, error)) {
	edit, err := sasl.Edit{Name: name}, cmp.Or(all.refused[name], sasl.CheckName(name))
	if mechanism < 1 || int(mechanism) > len(sasl.Scrams) {
		err = cmp.Or(err, refusal.New(kerr.UnsupportedSaslMechanism, "there is no SCRAM mechanism %d", mechanism))
	} else if edit.Mechanism = sasl.Scrams[mechanism-1]; all.edited[edit] {
		err = cmp.Or(err, refusal.New(kerr.DuplicateResource, "the request changes the user's credential for %s more than once", edit.Mechanism))
	}
	if all.edited[edit] = true; err == nil {
		edit.Credential, err = credential(edit.Mechanism)
	}
	all.edits, all.refused[name] = append(all.edits, edit), err
}

// answerUsers gives each user of the request one result.
func answerUsers(request *kmsg.AlterUserSCRAMCredentialsRequest, response *kmsg.AlterUserSCRAMCredentialsResponse, outcome func(name string) error) {
	names := slices.Concat(
		each(request.Deletions, func(d kmsg.AlterUserSCRAMCredentialsRequestDeletion) string { return d.Name }),
		each(request.Upsertions, func(u kmsg.AlterUserSCRAMCredentialsRequestUpsertion) string { return u.Name }),
	)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		err := outcome(name)
		response.Results = append(response.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{User: name, ErrorCode: refusal.Code(err), ErrorMessage: refusal.Message(err)})
	}
}

func refuseAlterUsers(request *kmsg.AlterUserSCRAMCredentialsRequest, response *kmsg.AlterUserSCRAMCredentialsResponse, err error) {
	answerUsers(request, response, func(string) error { return err })
}
