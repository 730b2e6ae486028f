package probe

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func assertEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestEveryCeilingIsMeasuredAndNothingIsLeft(t *testing.T) {
	dir := t.TempDir()
	measured, err := Measure(t.Context(), Options{Dir: dir, Quick: true, Repeats: 2, Footprint: MinFootprint})
	if err != nil {
		t.Fatal(err)
	}
	assertEmpty(t, dir)
	host := measured.Hosts[0]
	for _, row := range measured.Rows() {
		excused := row.Name == "disk, direct" && strings.Contains(strings.Join(host.Notes, ""), "no direct writes")
		if row.Median == "not measured" && !excused {
			t.Errorf("%s was not measured", row.Name)
		}
	}
	if buffered := host.Disk.Buffered; len(buffered.Samples) != 2 || buffered.Min <= 0 || len(host.Generators) != 2 {
		t.Errorf("%+v, %+v", buffered, host.Generators)
	}
	if encoded, err := json.Marshal(measured); err != nil || strings.Contains(string(encoded), dir) || strings.Contains(string(encoded), "127.0.0.1") {
		t.Errorf("%v: %s", err, encoded)
	}
}

func TestAnInterruptedSampleLeavesNothing(t *testing.T) {
	for name, take := range map[string]func(context.Context, scratch) error{
		"socket": func(ctx context.Context, s scratch) error {
			_, err := s.bandwidth(ctx, writing{fromSocket: true, flushed: true})
			return err
		},
		"flushes": func(ctx context.Context, s scratch) error {
			_, _, err := s.flushes(ctx, flushedFiles)
			return err
		},
	} {
		folder := scratch{dir: t.TempDir(), window: time.Hour, footprint: 1 << 40}
		ctx, interrupt := context.WithCancel(t.Context())
		ended := make(chan error, 1)
		go func() { ended <- take(ctx, folder) }()
		for len(ended) == 0 {
			if info, err := os.Stat(filepath.Join(folder.dir, "0")); err == nil && info.Size() > 0 {
				break
			}
			time.Sleep(time.Millisecond)
		}
		interrupt()
		if err := <-ended; err == nil {
			t.Errorf("%s: the sample counts as whole", name)
		}
		assertEmpty(t, folder.dir)
	}
}

func TestAnInterruptedMeasurementReturnsNoFigures(t *testing.T) {
	dir := t.TempDir()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	measured, err := Measure(ctx, Options{Dir: dir, Quick: true, Progress: func(step string) {
		if strings.Contains(step, "buffered") {
			interrupt()
		}
	}})
	if measured != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, %v", measured, err)
	}
	assertEmpty(t, dir)
}

func TestASampleStopsAtItsFootprint(t *testing.T) {
	folder := scratch{dir: t.TempDir(), window: time.Hour, footprint: streams*3*blockSize + 5}
	err := folder.withFiles(1, false, func(files []*os.File) error {
		blocks, err := folder.fill(t.Context(), files[0], nil, noise(blockSize), true, time.Now())
		if info, _ := files[0].Stat(); blocks != 3 || info.Size() != 3*blockSize {
			t.Errorf("%d blocks are counted, and the file has %d bytes", blocks, info.Size())
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
	folder.footprint = 4 * flushedSize
	if rate, _, err := folder.flushes(t.Context(), 2); err != nil || rate <= 0 {
		t.Errorf("got %v, %v", rate, err)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for want, options := range map[string]Options{
		"repeats must be": {Repeats: -1}, "at least 32 MiB": {Footprint: 1},
		"no such file": {Dir: file + "-absent"}, "not a directory": {Dir: file},
	} {
		if _, err := Measure(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
