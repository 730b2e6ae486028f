package partition

import (
	"errors"
	"testing"

	"github.com/millrace/millrace/core/disk"
)

func TestAReplicaOpensOnlyWhileTheLimitOnOpenFilesHasRoom(t *testing.T) {
	p := &Partition{shared: new(Shared)}
	p.shared.open.Store(int64(MaxOpen()) - 1)
	if err := p.shared.admitReplica(); err != nil {
		t.Fatalf("the last that fits gets %v", err)
	}
	if err := p.shared.admitReplica(); !errors.Is(err, disk.ErrDescriptorsScarce) {
		t.Fatalf("one more gets %v", err)
	}
	p.releaseShare()
	p.releaseShare()
	if first, second := p.shared.admitReplica(), p.shared.admitReplica(); first != nil || second == nil {
		t.Errorf("after one was closed twice, two more get %v and %v", first, second)
	}
}
