package metadata

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/acl"
	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/refusal"
	"github.com/millrace/millrace/core/sasl"
	"github.com/millrace/millrace/core/schemas"
)

const (
	// ProducerBlock is how many producer ids a broker takes at a time.
	ProducerBlock = 1000
	// remembered is how many results are kept for commands that may be retried.
	remembered = 256
)

// Command is one change. Exactly one field besides ID is set. A command that is
// refused changes nothing.
type Command struct {
	ID ident.UUID `json:"id"`

	Register      *Registration  `json:"register,omitempty"`
	Unregister    *ident.Broker  `json:"unregister,omitempty"`
	CreateTopic   *CreateTopic   `json:"create_topic,omitempty"`
	DeleteTopic   *ident.UUID    `json:"delete_topic,omitempty"`
	AddPartitions *AddPartitions `json:"add_partitions,omitempty"`
	Reassign      []Reassignment `json:"reassign,omitempty"`
	Repair        []Repair       `json:"repair,omitempty"`
	Configure     *Configure     `json:"configure,omitempty"`
	Trim          []Trim         `json:"trim,omitempty"`
	TakeProducers bool           `json:"take_producers,omitempty"`

	Users   *sasl.Change    `json:"users,omitempty"`
	ACLs    *acl.Change     `json:"acls,omitempty"`
	Schemas *schemas.Change `json:"schemas,omitempty"`
	// Sync changes nothing. Once it is applied, so is all that was committed before it was proposed.
	Sync bool `json:"sync,omitempty"`
}

// Result is the outcome of a command.
type Result struct {
	Command ident.UUID `json:"command"`
	// Version is that of the first image that shows the command.
	Version uint64         `json:"version"`
	Refusal *refusal.Error `json:"refusal,omitempty"`
	// Member answers Register, and FirstProducer answers TakeProducers.
	Member        ident.Replica    `json:"member,omitempty"`
	FirstProducer batch.ProducerID `json:"first_producer,omitempty"`
}

// Err is the refusal, if any.
func (r Result) Err() error {
	if r.Refusal == nil {
		return nil
	}
	return r.Refusal
}

// Refused returns the result of a command that err stopped.
func Refused(err error) Result {
	refused, isRefusal := errors.AsType[*refusal.Error](err)
	if !isRefusal {
		refused = &refusal.Error{Code: refusal.Code(err), Message: err.Error()}
	}
	return Result{Refusal: refused}
}

// Recall returns the result of a command that was applied lately.
func (i *Image) Recall(command ident.UUID) (Result, bool) {
	for _, earlier := range i.Recent {
		if earlier.Command == command {
			return earlier, true
		}
	}
	return Result{}, false
}

// After returns the image that follows a command.
func (i *Image) After(command Command) (*Image, Result) {
	if earlier, applied := i.Recall(command.ID); applied {
		return i, earlier
	}
	next := *i
	next.Version++
	if command.Sync { // It is harmless twice, and must not push other results out of Recent.
		return &next, Result{Command: command.ID, Version: next.Version}
	}
	unchanged := next
	next.Brokers, next.Topics = maps.Clone(i.Brokers), maps.Clone(i.Topics)
	var result Result
	if err := (&draft{Image: &next, copied: map[string]bool{}}).apply(command, &result); err != nil {
		next, result = unchanged, Refused(err)
	}
	result.Command, result.Version = command.ID, next.Version
	next.Recent = append(slices.Clone(i.Recent[max(len(i.Recent)+1-remembered, 0):]), result)
	next.index()
	return &next, result
}

func (i *Image) index() {
	i.byID = make(map[ident.UUID]*Topic, len(i.Topics))
	for _, topic := range i.Topics {
		i.byID[topic.ID] = topic
	}
}

// draft is an image in the making. Its maps are its own, and a topic becomes so
// through edit.
type draft struct {
	*Image
	copied map[string]bool
}

func (d *draft) apply(command Command, result *Result) (err error) {
	switch {
	case command.Register != nil:
		result.Member, err = d.register(*command.Register)
		return err
	case command.Unregister != nil:
		return d.unregister(*command.Unregister)
	case command.CreateTopic != nil:
		return d.createTopic(command.CreateTopic)
	case command.DeleteTopic != nil:
		return d.deleteTopic(*command.DeleteTopic)
	case command.AddPartitions != nil:
		return d.addPartitions(command.AddPartitions)
	case command.Reassign != nil:
		return d.reassign(command.Reassign)
	case command.Repair != nil:
		d.repair(command.Repair)
		return nil
	case command.Configure != nil:
		return d.configure(command.Configure)
	case command.Trim != nil:
		d.trim(command.Trim)
		return nil
	case command.Users != nil:
		d.Users, err = d.Users.After(*command.Users)
		return err
	case command.ACLs != nil:
		d.ACLs, err = d.ACLs.After(*command.ACLs)
		return err
	case command.Schemas != nil:
		d.Schemas, err = d.Schemas.After(*command.Schemas)
		return err
	case command.TakeProducers:
		result.FirstProducer = d.NextProducer
		d.NextProducer += ProducerBlock
		return nil
	}
	return refusal.New(kerr.InvalidRequest, "the metadata command is empty, or from a newer Millrace")
}

// edit returns a topic that may be changed, though not the slices within its partitions.
func (d *draft) edit(name string) *Topic {
	if !d.copied[name] {
		topic := *d.Topics[name]
		topic.Partitions = slices.Clone(topic.Partitions)
		d.Topics[name], d.copied[name] = &topic, true
	}
	return d.Topics[name]
}

func (d *draft) newReplica(broker ident.Broker) ident.Replica {
	d.LastIncarnation++
	return ident.NewReplica(broker, d.LastIncarnation)
}

// Machine implements replication.Machine. Image may be called from any goroutine.
type Machine struct {
	image   atomic.Pointer[Image]
	changed func()
}

// NewMachine returns a machine with an empty image. changed follows each new
// image, and must not block.
func NewMachine(changed func()) *Machine {
	m := &Machine{changed: changed}
	m.image.Store(Found(ident.UUID{}, nil, 0))
	return m
}

// Image returns the latest image.
func (m *Machine) Image() *Image { return m.image.Load() }

// Apply takes a Command and returns a Result, both as JSON.
func (m *Machine) Apply(encoded []byte) []byte {
	var command Command
	if json.Unmarshal(encoded, &command) != nil {
		command = Command{}
	}
	next, result := m.Image().After(command)
	m.image.Store(next)
	m.changed()
	answer, _ := json.Marshal(result)
	return answer
}

// Snapshot implements replication.Machine.
func (m *Machine) Snapshot() []byte { return m.Image().Encode() }

// Encode returns the image as a snapshot.
func (i *Image) Encode() []byte {
	encoded, _ := json.Marshal(i)
	return encoded
}

// Restore implements replication.Machine.
func (m *Machine) Restore(snapshot []byte) error {
	image := Found(ident.UUID{}, nil, 0)
	if snapshot != nil {
		if err := json.Unmarshal(snapshot, image); err != nil {
			return fmt.Errorf("reading the metadata snapshot: %w", err)
		}
	}
	image.index()
	m.image.Store(image)
	m.changed()
	return nil
}
