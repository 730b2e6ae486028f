package study

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/millrace/millrace/bench/spelling"
	"github.com/millrace/millrace/bench/yamlfile"
)

//go:embed builtin/*.yaml
var builtin embed.FS

// Names returns the names of the built-in experiments, in order.
func Names() (names []string) {
	files, _ := builtin.ReadDir("builtin") // It is embedded.
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".yaml"))
	}
	return names
}

// Source returns the file of a built-in experiment.
func Source(name string) ([]byte, error) {
	data, err := builtin.ReadFile("builtin/" + name + ".yaml")
	if err == nil {
		return data, nil
	}
	if nearest, near := spelling.Nearest(name, Names()); near {
		return nil, fmt.Errorf("there is no experiment %q; did you mean %q?", name, nearest)
	}
	return nil, fmt.Errorf("there is no experiment %q; the built-in ones are %s", name, strings.Join(Names(), ", "))
}

// Load returns the built-in experiment of a name, or else the one in the file at that path.
func Load(nameOrPath string) (*File, error) {
	data, unknown := Source(nameOrPath)
	if unknown == nil {
		f, err := Parse(nameOrPath+".yaml", data)
		if err == nil {
			f.source = nameOrPath
		}
		return f, err
	}
	data, err := yamlfile.ReadLimited(nameOrPath, yamlfile.MaxBytes)
	if errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(nameOrPath, "."+string(os.PathSeparator)) {
		return nil, unknown
	} else if err != nil {
		return nil, err
	}
	return Parse(nameOrPath, data)
}
