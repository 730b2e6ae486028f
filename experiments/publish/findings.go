package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/experiments/claims"
)

// findings are all that the results say, in plain text. The paper and the pages arrange them.
type findings struct {
	*library
	claims, presets []claims.Judged

	versus, latency, machine, tls, acks, self, faults passage
}

// passage is what one experiment says.
type passage struct {
	// headline is for the abstract and the README, and states its own conditions.
	headline []string
	text     []string
	limits   []string
	tables   []claims.Table
	figures  []claims.Figure
}

func (l *library) findings() (*findings, error) {
	found := &findings{
		library: l,
		versus:  l.passage("versus-kafka", versusThroughput), latency: l.passage("versus-kafka", versusLatency),
		machine: l.passage("machine", againstTheMachine), tls: l.passage("tls", costOfTLS),
		acks: l.passage("acks", costOfAcks), self: l.passage("versus-self", againstItself), faults: l.underFaults(),
	}
	var errClaims, errPresets error
	found.claims, errClaims = claims.JudgeAll(l.results, claims.All())
	found.presets, errPresets = claims.JudgeAll(l.results, claims.Presets())
	return found, errors.Join(errClaims, errPresets)
}

func (l *library) passage(name string, write func(*summary.Summary) passage) passage {
	s := l.experiment(name)
	if s == nil || s.Outcomes[summary.Sound] == 0 {
		return passage{text: []string{"These results hold no counted run of the experiment " + name + "."}}
	}
	p := write(s)
	for _, paragraphs := range [][]string{p.headline, p.text} {
		if s.Quick && len(paragraphs) > 0 {
			paragraphs[0] = claims.QuickLabel + paragraphs[0]
		}
	}
	return p
}

func (f *findings) judged() []claims.Judged { return slices.Concat(f.claims, f.presets) }

// tally counts the verdicts, and names the claims that failed.
func (f *findings) tally() string {
	ids := map[claims.Verdict][]string{}
	for _, judged := range f.claims {
		ids[judged.Finding.Verdict] = append(ids[judged.Finding.Verdict], judged.ID)
	}
	var parts []string
	for _, verdict := range claims.Verdicts {
		switch n := len(ids[verdict]); {
		case n == 0:
		case verdict == claims.Conditional:
			parts = append(parts, fmt.Sprintf("%d held only under stated conditions", n))
		case verdict == claims.NotReproduced:
			parts = append(parts, fmt.Sprintf("%d %s not reproduced (%s)", n, were(n), units.List(ids[verdict])))
		default:
			parts = append(parts, fmt.Sprintf("%d %s %s", n, were(n), verdict))
		}
	}
	return fmt.Sprintf("Of %s commonly made about Kafka's design, %s.", units.Plural(len(f.claims), "claim"), units.List(parts))
}
