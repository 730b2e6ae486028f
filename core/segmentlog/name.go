package segmentlog

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/millrace/millrace/core/batch"
)

// name is that of a segment's files, without the suffix: its first offset, and
// for a compacted segment a dot and its edition. So a draft is written under the
// name that it keeps, and no name ever stands for other bytes than a reader
// expects. Kafka's tools take what precedes the first dot for the offset.
type name struct {
	base    batch.Offset
	edition uint32
}

func (s *segment) name() name { return name{s.start.Offset, s.edition} }
func (s Summary) name() name  { return name{s.Start.Offset, s.Edition} }

func (n name) String() string {
	if n.edition == 0 {
		return fmt.Sprintf("%020d", n.base)
	}
	return fmt.Sprintf("%020d.%d", n.base, n.edition)
}

// parseName tells whether a file is a segment's, and which.
func parseName(file string) (n name, ours bool) {
	suffix := filepath.Ext(file)
	stem := strings.TrimSuffix(file, suffix)
	digits, rest, _ := strings.Cut(stem, ".")
	base, _ := strconv.ParseInt(digits, 10, 64)
	edition, _ := strconv.ParseUint(rest, 10, 32)
	n = name{batch.Offset(base), uint32(edition)}
	return n, (suffix == logSuffix || suffix == indexSuffix) && n.String() == stem
}

// IsCompacted tells whether a path names a file of a compacted segment, or of a Draft.
func IsCompacted(path string) bool {
	n, ours := parseName(filepath.Base(path))
	return ours && n.edition != 0
}
