package simdisk_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/disk/simdisk"
)

// player makes seeded random calls on one FS and describes their results.
type player struct {
	files disk.FS
	root  string
	rng   *rand.Rand
	open  []disk.File
	locks []io.Closer
}

// class keeps of an error what disk.FS promises about it.
func class(err error) string {
	for _, known := range []error{nil, fs.ErrNotExist, fs.ErrExist, disk.ErrLocked, io.EOF} {
		if errors.Is(err, known) {
			return fmt.Sprint(known)
		}
	}
	return "failed"
}

func (p *player) path() string {
	names := []string{"a", "b", "c", "a/a", "a/b", "b/a", "a/a/a"}
	return filepath.Join(p.root, names[p.rng.IntN(len(names))])
}

func (p *player) keep(file disk.File, err error) string {
	if err == nil {
		p.open = append(p.open, file)
	}
	return class(err)
}

func (p *player) onName() (call, result string) {
	switch path := p.path(); p.rng.IntN(12) {
	case 0, 1:
		return "create " + path, p.keep(p.files.Create(path))
	case 2:
		return "open " + path, p.keep(p.files.Open(path))
	case 3:
		info, err := p.files.Stat(path)
		if err != nil || info.IsDir() {
			return "stat " + path, class(err)
		}
		return "stat " + path, fmt.Sprint(info.Name(), info.Size())
	case 4:
		names, err := p.files.List(path)
		return "list " + path, fmt.Sprint(names, class(err))
	case 5:
		return "mkdir " + path, class(p.files.MkdirAll(path))
	case 6, 7:
		to := p.path()
		// Which of two faults a rename reports differs between systems.
		return "rename " + path + " " + to, fmt.Sprint(p.files.Rename(path, to) == nil)
	case 8:
		return "remove " + path, class(p.files.Remove(path))
	case 9:
		if info, err := p.files.Stat(filepath.Dir(path)); err == nil && !info.IsDir() {
			return "nothing", ""
		}
		return "remove all " + path, fmt.Sprint(p.files.RemoveAll(path) == nil)
	case 10:
		lock, err := p.files.Lock(path)
		if err == nil {
			p.locks = append(p.locks, lock)
		}
		return "lock " + path, class(err)
	default:
		if len(p.locks) == 0 {
			return "nothing", ""
		}
		lock := p.locks[0]
		p.locks = p.locks[1:]
		return "unlock", class(lock.Close())
	}
}

func (p *player) step() (call, result string) {
	if len(p.open) == 0 || p.rng.IntN(2) == 0 {
		return p.onName()
	}
	file, position := p.open[p.rng.IntN(len(p.open))], p.rng.Int64N(40)
	switch p.rng.IntN(6) {
	case 0, 1:
		text := fmt.Append(nil, p.rng.Int64())[:p.rng.IntN(9)]
		return "write", class(file.WriteVectorAt([][]byte{text, nil, text}, position))
	case 2:
		return "truncate", class(file.Truncate(position))
	case 3:
		size, err := file.Size()
		return "size", fmt.Sprint(size, class(err))
	case 4:
		into := make([]byte, p.rng.IntN(40))
		n, err := file.ReadAt(into, position)
		return "read", fmt.Sprintf("%q %s", into[:n], class(err))
	default:
		file, p.open = p.open[0], p.open[1:]
		return "close", class(file.Close())
	}
}

func (p *player) close() {
	for _, file := range p.open {
		_ = file.Close()
	}
	for _, lock := range p.locks {
		_ = lock.Close()
	}
}

func TestBehavesAsTheOperatingSystem(t *testing.T) {
	for seed := range uint64(20) {
		simulated := simdisk.New()
		system := player{files: disk.OS{}, root: t.TempDir(), rng: rand.New(rand.NewPCG(seed, 0))}
		model := player{files: simulated, root: "/", rng: rand.New(rand.NewPCG(seed, 0))}
		for i := range 400 {
			_, want := system.step()
			if call, got := model.step(); got != want {
				t.Fatalf("seed %d, step %d: %s gave %s, and the system gave %s", seed, i, call, got, want)
			}
		}
		system.close()
		model.close()
		for _, name := range []string{"a", "b", "c"} {
			check(t, simulated.RemoveAll(name))
		}
		if free, _ := simulated.FreeBytes("/"); free != simdisk.DefaultCapacity || simulated.OpenFiles() != 0 {
			t.Fatalf("seed %d: an empty disk uses %d bytes and has %d open files", seed, simdisk.DefaultCapacity-free, simulated.OpenFiles())
		}
	}
}
