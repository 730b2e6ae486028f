// Package inspect reads the data folder of a stopped broker, and changes no byte
// of it. The journal and the Raft store recover as at a start, but into memory, and
// each log is then held against its checkpoint and its epochs.
//
// It is internal to Millrace and not offered as API.
package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/datadir"
	"github.com/millrace/millrace/core/disk/journal"
	"github.com/millrace/millrace/core/disk/overlay"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/segmentlog"
	"github.com/millrace/millrace/multiraft/store"
)

// Unreplayed is the kind of finding for a journal that the next start writes back.
const Unreplayed segmentlog.FindingKind = "unreplayed_journal"

// IsLoss tells whether a finding is of lost or wrong data.
func IsLoss(f segmentlog.Finding) bool {
	return f.Kind == segmentlog.Damage || f.Kind == segmentlog.WrongIndex
}

// Folder is an open data folder. No broker can start on it until Close. Its
// partitions may be read at the same time.
type Folder struct {
	// Findings concerns the journal and the Raft store.
	Findings []segmentlog.Finding
	// Partitions is in the order of topics and numbers.
	Partitions []Partition

	path  string
	files *overlay.FS
	// dir is nil if the folder has lost its Raft store, and store unless that opened.
	dir   *datadir.Dir
	store *store.Store
}

// Partition names a replica.
type Partition struct {
	Topic string `json:"topic"`
	Index int32  `json:"partition"`
	// group is 0 if the Raft store tells nothing of the replica.
	group ident.Group
}

// Name is that of the partition's folder.
func (p Partition) Name() string { return fmt.Sprintf("%s-%d", p.Topic, p.Index) }

func parsePartition(name string) (p Partition, ok bool) {
	dash := strings.LastIndexByte(name, '-')
	index, err := strconv.ParseInt(name[dash+1:], 10, 32)
	p = Partition{Topic: name[:max(dash, 0)], Index: int32(index)}
	return p, dash > 0 && err == nil && p.Name() == name
}

// Open refuses a folder that a broker is using. Damage is no error, but a finding.
func Open(path string) (f *Folder, err error) {
	f = &Folder{files: overlay.New()}
	if f.path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	if exists, err := datadir.Exists(f.files, f.path); !exists {
		return nil, cmp.Or(err, fmt.Errorf("%s is not a data folder: it has no millrace.json", path))
	}
	switch f.dir, err = datadir.Open(f.files, path); {
	case errors.Is(err, datadir.ErrInUse):
		return nil, fmt.Errorf("a broker is running on data folder %s: stop it first", path)
	case errors.Is(err, datadir.ErrNoRaft):
		f.found(segmentlog.Damage, "raft", "the folder is missing, so no broker starts here")
	case err != nil:
		return nil, err
	}
	if err := f.recover(); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Folder) found(kind segmentlog.FindingKind, file, detail string) {
	detail = strings.ReplaceAll(detail, f.path+string(filepath.Separator), "")
	f.Findings = append(f.Findings, segmentlog.Finding{Kind: kind, File: file, Offset: batch.NoOffset, Detail: detail})
}

func (f *Folder) recover() error {
	names, err := f.files.List(f.path)
	if err != nil {
		return err
	}
	quiet := slog.New(slog.DiscardHandler)
	_, err = journal.Open(f.files, f.path, segmentlog.Suffix, 0, quiet)
	switch {
	case errors.Is(err, journal.ErrDamaged):
		f.found(segmentlog.Damage, "*.journal", err.Error()+"; no broker starts here, and logs may lack what it held")
	case err != nil:
		return err
	default:
		for _, name := range names {
			if journal.IsVolume(name) {
				f.found(Unreplayed, name, "the next start writes it back into the logs, and they are shown as after that; do not delete it")
			}
		}
	}
	partitions := map[string]Partition{}
	for _, name := range names {
		p, ok := parsePartition(name)
		if info, err := f.files.Stat(filepath.Join(f.path, name)); ok && err == nil && info.IsDir() {
			partitions[name] = p
		}
	}
	if f.dir != nil {
		if err := f.openStore(partitions, quiet); errors.Is(err, fs.ErrPermission) {
			return err
		} else if err != nil {
			f.found(segmentlog.Damage, "raft", err.Error()+"; no broker starts here")
		}
	}
	f.Partitions = slices.SortedFunc(maps.Values(partitions), func(a, b Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
	})
	return nil
}

// openStore adds the partitions that the store has, and reads all that it has of other groups.
func (f *Folder) openStore(partitions map[string]Partition, logger *slog.Logger) (err error) {
	if f.store, err = store.Open(f.files, f.dir.RaftPath(), true, logger); err != nil {
		return err
	}
	if identity, err := f.store.Identity(); identity == nil {
		return cmp.Or(err, errors.New("the broker's identity is lost"))
	}
	states, err := f.store.States()
	for group, state := range states {
		if p, ok := parsePartition(state.Folder); ok {
			p.group = group
			partitions[state.Folder] = p
		} else if err == nil {
			_, err = f.store.Replica(group)
		}
	}
	return err
}

// Close lets a broker have the folder.
func (f *Folder) Close() {
	// Neither has anything to store.
	if f.store != nil {
		_ = f.store.Close()
	}
	if f.dir != nil {
		_ = f.dir.Close()
	}
}
