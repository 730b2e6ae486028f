package registry

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/schemas"
)

// remove deletes the versions that choose returns, and answers with their numbers.
func (c *call) remove(choose func(subject *schemas.Subject, permanent bool) ([]schemas.Version, error)) ([]schemas.Number, error) {
	if err := c.authorize(kmsg.ACLOperationDelete, c.subject); err != nil {
		return nil, err
	}
	return commit(c.ctx, c.Registry, c.subject, func(state schemas.State) ([]schemas.Number, *schemas.Change, error) {
		versions, err := choose(state.Subject(c.subject), c.flag("permanent"))
		if err == nil {
			err = state.Writable(c.subject)
		}
		deletion := &schemas.Deletion{Numbers: numbersOf(versions), Permanent: c.flag("permanent")}
		return deletion.Numbers, &schemas.Change{Delete: deletion}, err
	})
}

func (c *call) deleteSubject() ([]schemas.Number, error) {
	return c.remove(func(subject *schemas.Subject, permanent bool) ([]schemas.Version, error) {
		all, err := subject.Existing(true)
		switch live := subject.Listed(false); {
		case err != nil:
			return nil, err
		case permanent && len(live) > 0:
			return nil, schemas.SubjectNotDeleted.Errorf("Subject '%s' must be deleted without permanent=true first.", subject.Name)
		case permanent:
			return all, nil
		case len(live) == 0:
			return nil, schemas.SubjectDeleted.Errorf("Subject '%s' was soft deleted. Add permanent=true to remove it.", subject.Name)
		default:
			return live, nil
		}
	})
}

func (c *call) deleteVersion() (schemas.Number, error) {
	numbers, err := c.remove(func(subject *schemas.Subject, permanent bool) ([]schemas.Version, error) {
		version, err := subject.Version(c.number, permanent || c.number != schemas.Latest)
		switch {
		case err != nil:
		case permanent && !version.Deleted:
			err = schemas.VersionNotDeleted.Errorf("Version %d of subject '%s' must be deleted without permanent=true first.", version.Number, subject.Name)
		case !permanent && version.Deleted:
			err = schemas.VersionDeleted.Errorf("Version %d of subject '%s' was soft deleted. Add permanent=true to remove it.", version.Number, subject.Name)
		}
		return []schemas.Version{version}, err
	})
	if err != nil {
		return 0, err
	}
	return numbers[0], nil
}
