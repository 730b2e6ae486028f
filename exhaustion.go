package millrace

import (
	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/segmentlog"
)

// maxReserveBytes has room for the batches that a default byte budget has let in
// when the disk fills, and for the Raft store to record the deletions that free it.
const maxReserveBytes = 48 << 20

// guardFiles makes the operating system's files outlast a lack of space or
// descriptors. A simulated disk is left to fail as its test wants.
func (b *Broker) guardFiles(files disk.FS) disk.FS {
	if _, actual := files.(disk.OS); !actual {
		return files
	}
	b.reserve = disk.NewReserve(disk.ReserveConfig{
		Dir: b.dir.Path, Bytes: min(maxReserveBytes, b.settings.MinFreeBytes/4), Vital: b.dir.RaftPath(),
		Dispensable: segmentlog.IsCompacted, Logger: b.logger,
	})
	return b.reserve
}
