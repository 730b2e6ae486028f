package report

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stored"
)

const (
	// ResultFile is the name of a run folder's figures.
	ResultFile = stored.ResultFile
	// DefaultParent holds the folders that the user did not name.
	DefaultParent = "millrace-runs"
)

// Folder is where results go.
type Folder struct {
	Path    string
	created []string // by NewFolder, innermost first
}

// NewFolder makes sure, before anything is measured, that dir can be written
// and holds no results. For an empty dir it makes a dated one under
// DefaultParent, whose name begins with kind.
func NewFolder(dir, kind string) (*Folder, error) {
	if dir == "" {
		dated := filepath.Join(DefaultParent, kind+time.Now().Format("-20060102-150405"))
		dir = dated
		for n := 2; exists(dir); n++ {
			dir = dated + "-" + strconv.Itoa(n)
		}
	}
	if exists(filepath.Join(dir, ResultFile)) || exists(filepath.Join(dir, PageFile)) {
		return nil, fmt.Errorf("%s already holds results; name another folder, or delete it", dir)
	}
	folder := &Folder{Path: dir}
	for missing := filepath.Clean(dir); isAbsent(missing) && missing != filepath.Dir(missing); missing = filepath.Dir(missing) {
		folder.created = append(folder.created, missing)
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fmt.Errorf("cannot write results: %w", err)
	}
	probe, err := os.MkdirTemp(dir, "probe-")
	if err != nil {
		return nil, fmt.Errorf("cannot write results: %w", err)
	}
	return folder, os.Remove(probe)
}

// RemoveIfEmpty deletes the folders that NewFolder made, if nothing was put in them.
func (f *Folder) RemoveIfEmpty() {
	for _, dir := range f.created {
		_ = os.Remove(dir) // It fails on a folder that holds anything.
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isAbsent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// JSON returns a document as it is saved: indented, with a final newline.
func JSON[Document any](document *Document) ([]byte, error) { return stored.JSON(document) }

// WriteData stores a run in dir, which it creates if need be: result.json and
// the histograms, and nothing that can be drawn from them later.
func WriteData(dir string, r *result.Result) error { return stored.WriteRun(dir, r) }

// Read returns the run that WriteData or WriteRun stored in dir, histograms
// included. It refuses one that is damaged or in a newer format. If there is
// none, the error is fs.ErrNotExist.
func Read(dir string) (*result.Result, error) { return stored.ReadRun(dir) }
