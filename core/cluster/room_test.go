package cluster

import (
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
)

func TestNewPartitionsMustFitTheRoomThatEachBrokerHasTold(t *testing.T) {
	held := slices.Repeat([]metadata.Partition{{Replicas: []ident.Replica{ident.NewReplica(2, 1), ident.NewReplica(3, 1)}}}, 3)
	image := &metadata.Image{Topics: map[string]*metadata.Topic{
		"t": {Name: "t", Partitions: held}, metadata.OffsetsTopic: {Name: metadata.OffsetsTopic, Partitions: held},
	}}
	c := New(Config{Self: metadata.Broker{ID: 1}})
	c.Leaders.Hear(2, []byte(`{"serving":true,"room":{"replicas":4}}`))
	c.Leaders.Hear(3, []byte(`{"serving":true,"room":{"replicas":2}}`))
	c.Leaders.Hear(4, []byte(`{"serving":true}`))
	c.Leaders.Hear(5, []byte(`{"room":{"disk_full":true}}`))
	for name, test := range map[string]struct {
		assignment [][]ident.Broker
		want       error
	}{
		"the last that fits, while another broker is overfull": {[][]ident.Broker{{1, 2}}, nil},
		"one more":                   {[][]ident.Broker{{1, 2}, {2, 1}}, kerr.PolicyViolation},
		"the overfull broker":        {[][]ident.Broker{{3}}, kerr.PolicyViolation},
		"a broker that has not told": {[][]ident.Broker{{4}, {4}}, nil},
		"one full disk of three":     {[][]ident.Broker{{5, 1, 4}}, nil},
		"one full disk of two":       {[][]ident.Broker{{1, 4}, {4, 5}}, kerr.KafkaStorageError},
	} {
		if err := checkRoom(image, test.assignment, c.Leaders.roomOf); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}
