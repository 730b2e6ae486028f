package study

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/spelling"
	"github.com/millrace/millrace/bench/workload"
	"github.com/millrace/millrace/bench/yamlfile"
)

// topicPrefix marks a factor that is a setting of the topics.
const topicPrefix = "topic."

// factor is one thing that is varied.
type factor struct {
	name   string
	levels []level
}

// level is one value of a factor.
type level struct {
	value, id string // as reports print it, and as it appears in a cell's id
	apply     func(*draft) error
}

// readFactors adds factors. One that the draft has already is replaced, in its place.
func (d *draft) readFactors(n yamlfile.Node) error {
	entries, err := n.Entries()
	for _, entry := range entries {
		read := plainLevels
		if entry.Value.IsMapping() {
			read = namedLevels
		}
		levels, err := read(entry)
		if err != nil {
			return err
		}
		if len(levels) == 0 {
			return entry.Key.Errorf("the factor %q has no levels", entry.Name)
		}
		if i := slices.IndexFunc(d.factors, func(f factor) bool { return f.name == entry.Name }); i >= 0 {
			d.factors[i].levels = levels
		} else {
			d.factors = append(d.factors, factor{entry.Name, levels})
		}
	}
	return err
}

// namedLevels reads `NAME: {LEVEL: {fields of a cell}, ...}`.
func namedLevels(entry yamlfile.Entry) (levels []level, err error) {
	entries, err := entry.Value.Entries()
	for _, named := range entries {
		if _, err := readID(named.Key); err != nil {
			return nil, err
		}
		levels = append(levels, level{named.Name, named.Name, func(d *draft) error { return d.overlay(named.Value) }})
	}
	return levels, err
}

var notInID = regexp.MustCompile(`[^A-Za-z0-9._]+`)

// plainLevels reads `SETTING: [VALUE, ...]`.
func plainLevels(entry yamlfile.Entry) (levels []level, err error) {
	for _, item := range entry.Value.List() {
		value, err := item.Text()
		if err != nil {
			return nil, err
		}
		id := notInID.ReplaceAllString(strings.TrimPrefix(entry.Name, topicPrefix)+"-"+value, "-")
		levels = append(levels, level{value, id, func(d *draft) error {
			return d.set(yamlfile.Entry{Name: entry.Name, Key: entry.Key, Value: item}, value)
		}})
	}
	return levels, nil
}

// set gives one value to a field of the cell or its workload, a topic setting or a client property.
func (d *draft) set(entry yamlfile.Entry, value string) error {
	own := []string{"brokers", "delay"}
	if slices.Contains(own, entry.Name) {
		return d.fields().Read(entry)
	}
	return d.eachLoad(func(load *workload.Workload) error {
		switch setting, ofTopic := strings.CutPrefix(entry.Name, topicPrefix); {
		case ofTopic:
			load.AddTopicSettings(map[string]string{setting: value})
			return nil
		case strings.Contains(entry.Name, "."):
			return load.SetProperty(entry.Name, entry.Value)
		case !slices.Contains(workload.FieldNames(), entry.Name):
			return entry.Key.Unknown("factor", entry.Name, append(workload.FieldNames(), own...))
		}
		return load.ApplyEntry(entry)
	})
}

// expand returns a draft for each combination of levels, the last factor changing fastest.
func (d *draft) expand(room int) ([]draft, error) {
	d.entry = d.ID
	count := 1
	for _, f := range d.factors {
		count = min(count*len(f.levels), MaxCells+1)
	}
	if count > room {
		return nil, d.place.Errorf("the factors multiply to more than %d cells", MaxCells)
	}
	drafts := []draft{d.clone()}
	for _, f := range d.factors {
		var longer []draft
		for _, shorter := range drafts {
			for _, l := range f.levels {
				next := shorter.clone()
				next.ID = strings.TrimPrefix(next.ID+"-"+l.id, "-")
				next.Factors = append(next.Factors, manifest.Factor{Name: f.name, Value: l.value})
				if err := l.apply(&next); err != nil {
					return nil, err
				}
				longer = append(longer, next)
			}
		}
		drafts = longer
	}
	drafts[0].ID = cmp.Or(drafts[0].ID, "base")
	return drafts, nil
}

// adjustCells reads `PATTERN: {fields of a cell}`, for what only some combinations of levels need.
func adjustCells(drafts []draft, n yamlfile.Node) error {
	if n.IsZero() {
		return nil
	}
	var ids []string
	for _, d := range drafts {
		ids = append(ids, d.ID)
	}
	entries, err := n.Entries()
	for _, entry := range entries {
		matched, err := match(ids, entry.Name)
		if err != nil {
			return entry.Key.Wrap(err)
		}
		for _, i := range matched {
			if err := drafts[i].overlay(entry.Value); err != nil {
				return err
			}
		}
	}
	return err
}

// overlay applies the fields of a cell to one whose factors are already chosen.
func (d *draft) overlay(n yamlfile.Node) error {
	fields := d.fields()
	delete(fields, "vary")
	return n.Decode(fields)
}

// match returns the index of the id that is pattern, or else of those that
// pattern matches, whole or up to a dash. In a pattern, * is any text.
func match(ids []string, pattern string) (matched []int, err error) {
	if i := slices.Index(ids, pattern); i >= 0 {
		return []int{i}, nil
	}
	for i, id := range ids {
		whole, _ := path.Match(pattern, id) // A malformed pattern matches nothing.
		if begins, _ := path.Match(pattern+"-*", id); whole || begins {
			matched = append(matched, i)
		}
	}
	if matched == nil {
		nearest, _ := spelling.Nearest(pattern, ids)
		return nil, fmt.Errorf("no cell matches %q; the nearest is %q", pattern, nearest)
	}
	return matched, nil
}

// link resolves the references of all[self], which is d, to other cells.
func (d *draft) link(all []draft, self int) error {
	if !d.beside.IsZero() {
		if err := d.linkBeside(all); err != nil {
			return err
		}
	}
	if d.rateFrom.IsZero() {
		return nil
	}
	d.RateOf = new(Share)
	err := d.rateFrom.Decode(yamlfile.Fields{
		"cell":   yamlfile.Into(&d.RateOf.Cell, yamlfile.Node.Text),
		"target": yamlfile.Into(&d.RateOf.Target, yamlfile.Node.Text),
		"share":  yamlfile.Into(&d.RateOf.Share, floatWithin(0.001, 10)),
	}, "cell", "target", "share")
	if err != nil {
		return err
	}
	i, err := d.counterpart(all, d.RateOf.Cell)
	switch {
	case err != nil:
		return err
	case i >= self:
		return d.rateFrom.Errorf("cell %s takes its rate from %s, which does not run before it", d.ID, all[i].ID)
	case all[i].variant(d.RateOf.Target) == nil:
		_, err := all[i].readTargetID(yamlfile.Scalar(d.rateFrom.Place(), d.RateOf.Target))
		return err
	case all[i].Metric != manifest.Throughput || all[i].Goal != nil:
		return d.rateFrom.Errorf("cell %s takes its rate from %s, which does not measure throughput", d.ID, all[i].ID)
	}
	d.RateOf.Cell = all[i].ID
	return nil
}

// counterpart finds the cell with an id, or else the one cell of an entry whose levels d has too.
func (d *draft) counterpart(all []draft, name string) (int, error) {
	if i := slices.IndexFunc(all, func(other draft) bool { return other.ID == name }); i >= 0 {
		return i, nil
	}
	var entries []string
	for i, other := range all {
		if other.entry == name && len(other.levelsNotIn(d)) == 0 {
			return i, nil
		}
		entries = append(entries, other.entry)
	}
	if slices.Contains(entries, name) {
		return 0, d.rateFrom.Errorf("no cell of %s has the levels of %s: name one by its whole id", name, d.ID)
	}
	return 0, d.rateFrom.Unknown("cell", name, slices.Compact(slices.Sorted(slices.Values(entries))))
}

// linkBeside finds the cell with the id that `beside` names, or else the one
// of d's entry that differs from d only in having the level that it names.
func (d *draft) linkBeside(all []draft) error {
	name, err := d.beside.Text()
	if err != nil {
		return err
	}
	for _, other := range all {
		differing := other.levelsNotIn(d)
		if other.ID != d.ID && (other.ID == name || other.entry == d.entry && len(differing) == 1 && differing[0].Value == name) {
			d.Role, d.Beside = manifest.Beside, other.ID
			return nil
		}
	}
	return d.beside.Errorf("cell %s cannot stand beside %q, which is neither another cell nor another level of one of its factors", d.ID, name)
}

func (d *draft) levelsNotIn(other *draft) []manifest.Factor {
	return slices.DeleteFunc(slices.Clone(d.Factors), func(f manifest.Factor) bool { return slices.Contains(other.Factors, f) })
}
