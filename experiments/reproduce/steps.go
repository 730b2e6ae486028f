package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/experiments/kafka"
	"github.com/millrace/millrace/experiments/study"
	"github.com/millrace/millrace/experiments/survey"
	"github.com/millrace/millrace/experiments/survey/catalog"
	"github.com/millrace/millrace/experiments/target"
)

// step measures one folder of results/, whose name it has.
type step struct {
	name string
	cost survey.Cost
	// program is a key of programs.
	program string
	args    func(dir string) []string
	// leaves is the file that shows that there is a result.
	leaves string
	// lacks, if not nil, returns what this machine does not have for it.
	lacks func(ctx context.Context) *observation.Skip
}

// experiment is a built-in one that has a folder in results/.
type experiment struct {
	name string
	// quickCells narrows its own quick cells, since all must fit in a quarter of an hour.
	quickCells []string
	fullOnly   bool
}

var experiments = []experiment{
	{name: "versus-kafka", quickCells: []string{"a-1", "d-1-raw", "f-1-raw"}},
	{name: "machine"},
	{name: "acks", quickCells: []string{"matrix-sync1-*-replicas-3", "matrix-async-*-replicas-3"}},
	{name: "tls", fullOnly: true},
	{name: "versus-self", fullOnly: true},
	{name: "batching"},
	{name: "stateless"},
	{name: "collector"},
	{name: "retention"},
	{name: "netdb-2011"},
	{name: "linkedin-2014"},
	{name: "confluent-2020"},
}

// allSteps returns them in running order. Quick ones leave out what no claim is judged by.
func allSteps(o options) (steps []step, err error) {
	for _, e := range experiments {
		if o.quick && e.fullOnly {
			continue
		}
		s, err := e.step(o)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", e.name, err)
		}
		steps = append(steps, s)
	}
	for _, s := range catalog.All() {
		steps = append(steps, surveyStep(o, "survey", s))
	}
	steps = append(steps, surveyStep(o, queuesProgram, otherQueues))
	if !o.quick {
		steps = append(steps, figureSteps(o)...)
	}
	return steps, nil
}

func chosenSteps(o options) ([]step, error) {
	steps, err := allSteps(o)
	if err != nil || len(o.names) == 0 {
		return steps, err
	}
	var known []string
	for _, s := range steps {
		known = append(known, s.name)
	}
	var chosen []step
	for n, name := range o.names {
		i := slices.Index(known, name)
		if i < 0 {
			return nil, fmt.Errorf("there is no step %q; flags go first, and the steps are %s", name, strings.Join(known, ", "))
		}
		if slices.Index(o.names, name) == n {
			chosen = append(chosen, steps[i])
		}
	}
	return chosen, nil
}

func (e experiment) step(o options) (step, error) {
	file, err := study.Load(e.name)
	if err != nil {
		return step{}, err
	}
	choices, args := study.Choices{}, []string{"experiment", "run", e.name}
	if o.quick {
		choices, args = study.Choices{Quick: true, Only: e.quickCells}, append(args, "--quick")
		for _, cell := range e.quickCells {
			args = append(args, "--only", cell)
		}
	}
	plan, err := file.Plan(choices)
	if err != nil {
		return step{}, err
	}
	s := step{
		name: e.name, cost: survey.Cost{Time: plan.Time(), DiskBytes: plan.DiskBytes()}, program: "millrace", leaves: manifest.File,
		args: func(dir string) []string { return slices.Concat(args, []string{"--out", dir}) },
	}
	if slices.ContainsFunc(file.Cells, runsKafka) {
		s.lacks = lacksKafka
	}
	return s, nil
}

func runsKafka(cell study.Cell) bool {
	return slices.ContainsFunc(cell.Variants, func(v study.Variant) bool { return v.Spec.Kind == target.Kafka })
}

func lacksKafka(ctx context.Context) *observation.Skip {
	if _, err := kafka.Find(ctx, ""); err != nil {
		return &observation.Skip{What: "Apache Kafka", Why: err.Error()}
	}
	return nil
}

// otherQueues stands for the survey of that name, whose drivers only its own program links.
var otherQueues = survey.Survey{
	Name:  "other-queues",
	Full:  survey.Cost{Time: 8 * time.Minute, DiskBytes: 4e9},
	Quick: survey.Cost{Time: 80 * time.Second, DiskBytes: 5e8},
}

func surveyStep(o options, program string, s survey.Survey) step {
	cost := s.Full
	if o.quick {
		cost = s.Quick
	}
	return step{name: s.Name, cost: cost, program: program, leaves: observation.File, args: func(dir string) []string {
		return []string{fmt.Sprintf("-quick=%t", o.quick), "-millrace", o.program("millrace"), "-out", dir, s.Name}
	}}
}

// figureSteps measure what the manual quotes of Millrace alone.
func figureSteps(o options) []step {
	own := func(name string, takes time.Duration, diskBytes int64, flags ...string) step {
		return step{
			name: name, cost: survey.Cost{Time: takes, DiskBytes: diskBytes}, program: name, leaves: observation.File,
			args: func(dir string) []string { return slices.Concat(flags, []string{"-out", dir}) },
		}
	}
	millrace := "-millrace=" + o.program("millrace")
	profile := own("profile", time.Minute, 7e9, millrace, "-from", filepath.Join(o.results(), "versus-kafka"))
	profile.leaves, profile.lacks = report.ReadmeFile, func(ctx context.Context) *observation.Skip {
		if output, err := exec.CommandContext(ctx, "perf", "stat", "-a", "-e", "cpu-clock", "true").CombinedOutput(); err != nil {
			first, _, _ := strings.Cut(strings.TrimSpace(string(output)), "\n")
			return &observation.Skip{What: "perf", Why: strings.TrimSpace(fmt.Sprintf("it needs Linux's perf, and root or kernel.perf_event_paranoid=0: %v %s", err, first))}
		}
		return lacksKafka(ctx) // It replays runs of versus-kafka.
	}
	return []step{
		own("cluster", 3*time.Minute, 12e9, millrace),
		own("commits", time.Minute, 1e9, millrace),
		own("instrument", 150*time.Second, 4e9, millrace),
		own("crowd", 90*time.Second, 1e9), // It builds its own broker, without cgo.
		own("faults", 8*time.Minute, 1e9, "-runs", "200"),
		profile,
	}
}
