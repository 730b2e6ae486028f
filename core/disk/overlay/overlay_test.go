package overlay

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/millrace/millrace/core/disk"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAFileChangesAsARealOneWouldAndTheRealOneDoesNot(t *testing.T) {
	for seed := range uint64(20) {
		source := rand.NewChaCha8([32]byte{byte(seed)})
		random := rand.New(source)
		noise := func(most int) []byte {
			some := make([]byte, 1+random.IntN(most))
			_, _ = source.Read(some)
			return some
		}
		original, shown, twin := noise(5*pageSize), filepath.Join(t.TempDir(), "f"), filepath.Join(t.TempDir(), "f")
		check(t, errors.Join(os.WriteFile(shown, original, 0o400), os.WriteFile(twin, original, 0o600)))
		got, err := New().Open(shown)
		check(t, err)
		want, err := disk.OS{}.Open(twin)
		check(t, err)
		for step := range 60 {
			position, data := random.Int64N(6*pageSize), noise(2*pageSize)
			switch random.IntN(6) {
			case 0:
				check(t, errors.Join(got.Truncate(position), want.Truncate(position)))
			case 1, 2:
				check(t, errors.Join(got.WriteVectorAt([][]byte{data[:1], data[1:]}, position), want.WriteVectorAt([][]byte{data}, position)))
			default:
				wanted := slices.Clone(data)
				n, err := got.ReadAt(data, position)
				m, wantErr := want.ReadAt(wanted, position)
				if !bytes.Equal(data[:n], wanted[:m]) || !errors.Is(err, wantErr) {
					t.Fatalf("seed %d, step %d: read %d bytes and %v, want %d and %v, or other bytes", seed, step, n, err, m, wantErr)
				}
			}
		}
		check(t, errors.Join(got.Close(), want.Close()))
		if now, _ := os.ReadFile(shown); !bytes.Equal(now, original) {
			t.Fatalf("seed %d: the real file has changed", seed)
		}
	}
}

func TestNamesChangeOnlyInMemory(t *testing.T) {
	dir, files := t.TempDir(), New()
	in := func(name string) string { return filepath.Join(dir, name) }
	for _, name := range []string{"a", "b", "c"} {
		check(t, os.WriteFile(in(name), []byte(name), 0o600))
	}
	check(t, errors.Join(files.Remove(in("a")), files.Rename(in("b"), in("z")), disk.ReplaceFile(files, in("c"), []byte("new"))))
	shown, _ := files.List(dir)
	actual, _ := disk.OS{}.List(dir)
	if !slices.Equal(shown, []string{"c", "z"}) || !slices.Equal(actual, []string{"a", "b", "c"}) {
		t.Errorf("the overlay has %v, and the folder %v", shown, actual)
	}
	for name, want := range map[string]string{"c": "new", "z": "b"} {
		if got, err := disk.ReadFile(files, in(name)); string(got) != want {
			t.Errorf("%s holds %q, %v", name, got, err)
		}
	}
	if _, err := files.Stat(in("a")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a removed file gives %v", err)
	}
}
