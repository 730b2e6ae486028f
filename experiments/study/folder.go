package study

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/millrace/millrace/bench/machine"
	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/report"
)

// dataFolder, inside an experiment's folder, holds the brokers' data while it runs.
const dataFolder = "broker-data"

// Prepare returns the folder for an experiment's results: dir, which may hold
// one to resume, or a new dated one if dir is empty.
func (p *Plan) Prepare(dir string) (*report.Folder, error) {
	if _, err := os.Lstat(filepath.Join(dir, manifest.File)); dir != "" && err == nil {
		return &report.Folder{Path: dir}, nil
	}
	return report.NewFolder(dir, p.file.Name)
}

// lock keeps a second experiment out of dir until the file is closed, or this process ends.
func lock(dir string) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	// A file system without locks is no reason to refuse.
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		_ = file.Close()
		return nil, fmt.Errorf("another experiment is running in %s", dir)
	}
	return file, nil
}

// conditions are what must not change within one folder's results, each as NAME:DIGEST.
func (p *Plan) conditions(labID string) []string {
	build := machine.DescribeBuild()
	return []string{
		"file:" + p.file.digest,
		"flags:" + digest([]byte(strings.Join(p.replay()[3:], " "))),
		"commit:" + digest([]byte(build.Commit)),
		"machines:" + digest([]byte(labID)),
		"Kafka:" + digest([]byte(filepath.Base(p.choices.KafkaHome))),
	}
}

// open returns the manifest in dir if it is this plan's, or a new one if there is none.
func (p *Plan) open(dir, labID string) (m *manifest.Manifest, resumed bool, err error) {
	conditions, fresh := p.conditions(labID), p.manifest()
	fresh.Digest = strings.Join(conditions, " ")
	m, err = manifest.Read(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return fresh, false, nil
	} else if err != nil {
		return nil, false, err
	}
	const advice = "name another folder with --out to start afresh"
	if m.Name != fresh.Name {
		return nil, false, fmt.Errorf("%s holds the experiment %q; %s", dir, m.Name, advice)
	}
	for _, condition := range conditions {
		if name, _, _ := strings.Cut(condition, ":"); !slices.Contains(strings.Fields(m.Digest), condition) {
			return nil, false, fmt.Errorf("cannot resume: the %s changed since %s was begun with `%s`; %s",
				name, dir, report.ShellCommand("millrace", m.Replay...), advice)
		}
	}
	sameRun := func(a, b manifest.Run) bool { return a.Cell == b.Cell && a.Target == b.Target && a.Folder == b.Folder }
	sameCell := func(a, b manifest.Cell) bool { return a.ID == b.ID }
	if !slices.EqualFunc(m.Runs, fresh.Runs, sameRun) || !slices.EqualFunc(m.Cells, fresh.Cells, sameCell) {
		return nil, false, fmt.Errorf("cannot resume: the runs in %s are not those of the plan; %s", filepath.Join(dir, manifest.File), advice)
	}
	// A power cut can leave a run that is marked done without its result.
	for i, run := range m.Runs {
		if run.State == manifest.Done {
			if _, err := report.Read(filepath.Join(dir, run.Folder)); err != nil {
				m.Runs[i].State = manifest.Pending
			}
		}
	}
	return m, true, nil
}
