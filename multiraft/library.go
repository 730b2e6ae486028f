package multiraft

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	_ "unsafe" // For go:linkname.

	"github.com/lni/dragonboat/v4/logger"
)

// dragonboat allocates these queues in full for every replica, over a megabyte
// in all, and takes other sizes only from a file in the working folder.

//go:linkname receiveQueueLength github.com/lni/dragonboat/v4.receiveQueueLen
var receiveQueueLength uint64

//go:linkname proposalQueueLength github.com/lni/dragonboat/v4.incomingProposalsMaxLen
var proposalQueueLength uint64

//go:linkname readQueueLength github.com/lni/dragonboat/v4.incomingReadIndexMaxLen
var readQueueLength uint64

//go:linkname proposalShards github.com/lni/dragonboat/v4.pendingProposalShards
var proposalShards uint64

// It also allocates a new slice of this many entries each time all are applied,
// which is 40 KiB for every small write.

//go:linkname entrySliceSize github.com/lni/dragonboat/v4/internal/raft.entrySliceSize
var entrySliceSize uint64

//go:linkname entrySliceSpare github.com/lni/dragonboat/v4/internal/raft.minEntrySliceSize
var entrySliceSpare uint64

var (
	configureOnce sync.Once
	// libraryLog is that of the broker that started last, since dragonboat has
	// one for the whole process.
	libraryLog atomic.Pointer[slog.Logger]
)

// configureLibrary sets what dragonboat keeps for the whole process.
func configureLibrary(log *slog.Logger) {
	libraryLog.Store(log)
	configureOnce.Do(func() {
		// A replica's queue holds a window of appends or acknowledgements, a
		// burst of ticks and one proposal. The other queues are not used.
		receiveQueueLength, proposalQueueLength, readQueueLength, proposalShards = 4*maxMessagesInFlight, 1, 1, 1
		entrySliceSize, entrySliceSpare = 4, 1
		logger.SetLoggerFactory(func(string) logger.ILogger { return libraryLogger{} })
	})
}

// libraryLogger passes dragonboat's messages to slog. Its warnings describe
// every ordinary election, so they count as detail.
type libraryLogger struct{}

func (libraryLogger) log(level slog.Level, format string, args []any) {
	if log := libraryLog.Load(); log.Enabled(context.Background(), level) {
		log.Log(context.Background(), level, fmt.Sprintf(format, args...), "library", "dragonboat")
	}
}

func (libraryLogger) SetLevel(logger.LogLevel)              {}
func (libraryLogger) Debugf(string, ...any)                 {}
func (l libraryLogger) Infof(format string, args ...any)    { l.log(slog.LevelDebug, format, args) }
func (l libraryLogger) Warningf(format string, args ...any) { l.log(slog.LevelDebug, format, args) }
func (l libraryLogger) Errorf(format string, args ...any)   { l.log(slog.LevelError, format, args) }
func (libraryLogger) Panicf(format string, args ...any)     { panic(fmt.Sprintf(format, args...)) }
