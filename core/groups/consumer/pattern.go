package consumer

import (
	"maps"
	"regexp"
	"regexp/syntax"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/refusal"
)

// RE2 takes at most one step for each instruction and each byte of a name. These
// limits bound the steps for one name, and for all that one call may match.
const (
	maxPatternBytes = 8 << 10
	maxInstructions = 10_000
	maxPatterns     = 100
	stepsPerCall    = 1 << 20
	// rangesPerPart is how many ranges of a class, such as the 650 of \pL, count as one more instruction.
	rangesPerPart = 32
	// maxFolded bounds the characters beyond ASCII in a pattern that ignores case. To parse
	// a range that ends in one is to fold all within it, which takes milliseconds.
	maxFolded = 8
)

var (
	ignoresCase = regexp.MustCompile(`\(\?[msU-]*i`)
	beyondASCII = regexp.MustCompile(`[^\x00-\x7f]|\\x\{`)
)

// pattern is a regular expression, and the topics whose whole names match it.
type pattern struct {
	text         string
	expression   *regexp.Regexp
	instructions int
	users        int
	// matches is right for the topics of done, and for those of next before the one at.
	matches    map[string]bool
	done, next *Catalog
	at         int
}

func compile(text string) (expression *regexp.Regexp, instructions int, err error) {
	if len(text) > maxPatternBytes {
		return nil, 0, refusal.New(kerr.InvalidRegularExpression, "the pattern has %d bytes, and may have %d", len(text), maxPatternBytes)
	}
	if ignoresCase.MatchString(text) && len(beyondASCII.FindAllStringIndex(text, maxFolded+1)) > maxFolded {
		return nil, 0, refusal.New(kerr.InvalidRegularExpression, "a pattern that ignores case may have %d characters beyond ASCII, and no topic's name has any", maxFolded)
	}
	parsed, err := syntax.Parse(text, syntax.Perl)
	if err == nil {
		if instructions = size(parsed); instructions > maxInstructions {
			return nil, 0, refusal.New(kerr.InvalidRegularExpression, "the pattern is too complex: with its repeats written out it has more than %d parts", maxInstructions)
		}
		// The text parses, so only a \Q that it leaves open can take the ending for its own.
		// parsed.String has no such trouble, but takes milliseconds for each wide class.
		if expression, err = regexp.Compile(`\A(?:` + text + `)\z`); err != nil {
			expression, err = regexp.Compile(`\A(?:` + text + `\E)\z`)
		}
	}
	if err != nil {
		return nil, 0, refusal.New(kerr.InvalidRegularExpression, "the pattern is not a regular expression of RE2: %v", err)
	}
	return expression, instructions, nil
}

// size is about how many instructions an expression makes, found without making them.
func size(expression *syntax.Regexp) int {
	total := 1 + len(expression.Rune)/2/rangesPerPart
	if expression.Op == syntax.OpLiteral {
		total = len(expression.Rune)
	}
	for _, part := range expression.Sub {
		total += size(part)
	}
	if expression.Op == syntax.OpRepeat {
		total *= max(expression.Min, expression.Max, 1)
	}
	return min(total, maxInstructions+1)
}

// newPattern takes a text that has passed checkPattern. Should a later release
// find fault with one that is stored, it matches nothing.
func newPattern(text string) *pattern {
	p := &pattern{text: text, matches: map[string]bool{}}
	p.expression, p.instructions, _ = compile(text)
	return p
}

func (all *subscriptions) checkPattern(text string) error {
	if text == "" || all.patterns[text] != nil {
		return nil
	}
	if len(all.patterns) >= maxPatterns {
		return refusal.New(kerr.InvalidRegularExpression, "the group's members already have %d different patterns, the most that they may", maxPatterns)
	}
	_, _, err := compile(text)
	return err
}

// resolve matches the patterns against the topics that they have not seen, and
// tells whether it got to the end. If not, the next call goes on from there.
func (all *subscriptions) resolve(catalog *Catalog) bool {
	steps := stepsPerCall
	for _, p := range all.patterns {
		for p.done != catalog {
			if p.next == nil {
				p.next, p.at = catalog, 0
			}
			for ; p.at < len(p.next.topics); p.at++ {
				if steps <= 0 {
					return false
				}
				name := p.next.topics[p.at].Name
				if steps--; p.done.has(name) || p.expression == nil {
					continue
				}
				if steps -= len(name) * p.instructions; p.expression.MatchString(name) {
					p.matches[name] = true
				}
			}
			maps.DeleteFunc(p.matches, func(name string, _ bool) bool { return !p.next.has(name) })
			p.done, p.next = p.next, nil
		}
	}
	return true
}

// HasPatterns tells whether any member subscribes by a pattern.
func (g *Group) HasPatterns() bool { return len(g.patterns) > 0 }

// Match goes on with any pattern that has topics left to match, as each heartbeat does.
func (g *Group) Match() {
	catalog, _ := g.environment.Catalog()
	g.resolve(catalog)
}
