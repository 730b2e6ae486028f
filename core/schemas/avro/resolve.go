package avro

import (
	"errors"
	"fmt"

	hamba "github.com/hamba/avro/v2"
)

const (
	// maxPairings bounds the work of resolving two schemas, which aliases can make
	// the product of their sizes.
	maxPairings = 400_000
	// comparisonsPerPairing is how many of the library's comparisons of two aliases or
	// symbols count as one pairing.
	comparisonsPerPairing = 1000
	// maxProblems is how many incompatibilities are reported.
	maxProblems = 10
)

// Resolution reads what one schema wrote as another. It is safe for concurrent use.
type Resolution struct {
	// Problems has the first few reasons why some records cannot be read, each with its
	// field. Without any, the reader is compatible with the writer.
	Problems []error

	root *plan
}

// plan is how a writer's type is read as a reader's.
type plan struct {
	reader, writer *node
	// failure is why no value can be read.
	failure error
	// inner has a plan for each of the writer's branches or fields, or else one for the
	// reader's branch or for the items.
	inner []*plan
	// sources has, for each of the reader's fields, the writer's, or else -1 and a plan in defaults.
	sources  []int
	defaults []*plan
	// wanted tells which of the writer's fields the reader has.
	wanted []bool

	// parent and step are the shortest way here.
	parent *plan
	step   string
}

// resolver works breadth first, so recursive types need no stack.
type resolver struct {
	plans    map[[2]*node]*plan
	queue    []*plan
	work     int
	problems []error
	library  *hamba.SchemaCompatibility
}

// Resolve applies Avro's rules of schema resolution.
func Resolve(reader, writer *Schema) *Resolution {
	r := &resolver{plans: map[[2]*node]*plan{}, library: hamba.NewSchemaCompatibility()}
	root := r.pair(reader.root, writer.root, nil, "")
	for ; len(r.queue) > 0; r.queue = r.queue[1:] {
		if r.fill(r.queue[0]); r.work > maxPairings {
			err := fmt.Errorf("the schemas pair their types in more than %d ways", maxPairings)
			return &Resolution{Problems: []error{err}, root: &plan{failure: err}}
		}
	}
	return &Resolution{Problems: r.problems, root: root}
}

func (r *resolver) pair(reader, writer *node, parent *plan, step string) *plan {
	r.work++
	p := r.plans[[2]*node{reader, writer}]
	if p == nil {
		p = &plan{reader: reader, writer: writer, parent: parent, step: step}
		r.plans[[2]*node{reader, writer}], r.queue = p, append(r.queue, p)
	}
	return p
}

// report notes a problem at a plan, or a step below it.
func (r *resolver) report(p *plan, step string, err error) {
	if len(r.problems) == maxProblems {
		return
	}
	for at := (&plan{parent: p, step: step}); at != nil; at = at.parent {
		if at.step != "" {
			err = within(at.step, err)
		}
	}
	r.problems = append(r.problems, err)
}

func (r *resolver) fail(p *plan, format string, args ...any) {
	p.failure = fmt.Errorf(format, args...)
	r.report(p, "", p.failure)
}

func (r *resolver) fill(p *plan) {
	reader, writer := p.reader, p.writer
	switch {
	case writer.kind == hamba.Union:
		for _, branch := range writer.branches {
			p.inner = append(p.inner, r.pair(reader, branch, p, ""))
		}
	case reader.kind == hamba.Union:
		if branch := r.choose(reader, writer); branch != nil {
			p.inner = []*plan{r.pair(branch, writer, p, "")}
		} else {
			r.fail(p, "%s cannot be read as %s", writer, reader)
		}
	case !r.matches(reader, writer):
		r.fail(p, "%s cannot be read as %s", writer, reader)
	case reader.kind == hamba.Record:
		r.fields(p)
	case reader.kind == hamba.Enum:
		r.symbols(p)
	case reader.items != nil:
		p.inner = []*plan{r.pair(reader.items, writer.items, p, "[]")}
	}
}

// matches tells whether two types that are not unions can be paired, whatever they hold.
func (r *resolver) matches(reader, writer *node) bool {
	r.work += reader.aliases / comparisonsPerPairing
	return reader == writer || r.library.Compatible(reader.shell, writer.shell) == nil
}

// choose returns the very type if a union has it, or else the first that matches, or nil.
func (r *resolver) choose(union, writer *node) *node {
	if at, found := union.index[writer.label]; found && union.branches[at].kind == writer.kind {
		return union.branches[at]
	}
	for _, branch := range union.branches {
		if r.work++; r.matches(branch, writer) {
			return branch
		}
	}
	return nil
}

// symbols leaves the plan usable, for the records with a symbol that the reader has.
func (r *resolver) symbols(p *plan) {
	if p.reader == p.writer {
		return
	}
	// The library's fingerprint of an enum is quadratic too, however small the other one is.
	most := max(len(p.reader.symbols), len(p.writer.symbols))
	if r.work += most * most / comparisonsPerPairing; r.work > maxPairings {
		return
	}
	if err := r.library.Compatible(p.reader.enum, p.writer.enum); err != nil {
		r.report(p, "", fmt.Errorf("%.700s, and has no default", reworded(err).Error()))
	}
}

var errNoDefault = errors.New("the writer lacks it, and the reader has no default for it")

func (r *resolver) fields(p *plan) {
	p.inner, p.wanted = make([]*plan, len(p.writer.fields)), make([]bool, len(p.writer.fields))
	p.sources, p.defaults = make([]int, len(p.reader.fields)), make([]*plan, len(p.reader.fields))
	for i, f := range p.reader.fields {
		at, found := p.writer.index[f.name]
		for _, alias := range f.aliases {
			r.work++
			// A name beats an alias, and a field is read only once.
			_, taken := p.reader.index[alias]
			if other, known := p.writer.index[alias]; !found && known && !taken && p.inner[other] == nil {
				at, found = other, true
			}
		}
		switch p.sources[i] = -1; {
		case found:
			p.sources[i], p.inner[at] = at, r.pair(f.node, p.writer.fields[at].node, p, "."+f.name)
		case f.hasDefault:
			p.defaults[i] = r.pair(f.node, f.node, p, "."+f.name)
		default:
			r.work++
			r.report(p, "."+f.name, errNoDefault)
		}
	}
	// What the reader does not want is read as it was written, and dropped.
	for at, f := range p.writer.fields {
		if p.wanted[at] = p.inner[at] != nil; !p.wanted[at] {
			p.inner[at] = r.pair(f.node, f.node, p, "."+f.name)
		}
	}
}
