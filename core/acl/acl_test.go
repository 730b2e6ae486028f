package acl

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	everything = Filter{Kind: kmsg.ACLResourceTypeAny, Pattern: kmsg.ACLResourcePatternTypeAny, Operation: kmsg.ACLOperationAny, Permission: kmsg.ACLPermissionTypeAny}
	valid      = Binding{Resource{Topic, Literal, "t"}, "User:alice", Wildcard, Read, Allow}
	alice      = Client{"User:alice", netip.MustParseAddr("10.0.0.1")}
)

// plainly decides by reading every ACL, with no index.
func plainly(all []Binding, open bool, operation Operation, kind Kind, name string) bool {
	implied := map[Operation][]Operation{Describe: {Read, Write, Delete, Alter}, DescribeConfigs: {AlterConfigs}}
	covered, allowed := false, false
	for _, b := range all {
		named := b.Pattern == Literal && (b.Name == name || b.Name == "*") || b.Pattern == Prefixed && strings.HasPrefix(name, b.Name)
		if b.Kind != kind || !named {
			continue
		}
		if covered = true; b.Principal == "User:bob" || b.Host == "10.0.0.2" || b.Host == "host" {
			continue
		}
		direct := b.Operation == operation || b.Operation == All
		if direct && b.Permission == Deny {
			return false
		}
		allowed = allowed || b.Permission == Allow && (direct || slices.Contains(implied[operation], b.Operation))
	}
	return allowed || open && !covered
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

func TestASetDecidesAsAPlainListWouldThroughChanges(t *testing.T) {
	operations, names := []Operation{All, Read, Write, Describe, DescribeConfigs, AlterConfigs}, []string{"a", "ab", "abc", "b", "*", "*b"}
	outcomes := map[bool]int{}
	for seed := range uint64(60) {
		rng, list := rand.New(rand.NewPCG(seed, 0)), map[Binding]bool{}
		var set *Set
		for range 15 {
			var change Change
			for _, b := range set.Find(everything) {
				if rng.IntN(4) == 0 {
					change.Delete = append(change.Delete, b, b)
					delete(list, b)
				}
			}
			for range rng.IntN(5) {
				b := Binding{
					Resource{pick(rng, Topic, Group), pick(rng, Literal, Prefixed), pick(rng, names...)}, pick(rng, "User:alice", "User:bob", Everyone),
					pick(rng, "*", "*", "10.0.0.1", "::ffff:10.0.0.1", "10.0.0.0/24", "10.0.0.2", "host"), pick(rng, operations...), pick(rng, Allow, Allow, Deny),
				}
				change.Create, list[b] = append(change.Create, b), true
			}
			old, before := set, set.Find(everything)
			next, err := set.After(change)
			encoded, _ := json.Marshal(next)
			if set = next; rng.IntN(2) == 0 {
				set = new(Set)
				err = errors.Join(err, json.Unmarshal(encoded, set))
			}
			all := slices.SortedFunc(maps.Keys(list), compare)
			if err != nil || !slices.Equal(set.Find(everything), all) || set.Len() != len(all) || !slices.Equal(old.Find(everything), before) {
				t.Fatalf("seed %d: the set is %v and should be %v, or the one before has changed: %v", seed, set.Find(everything), all, err)
			}
			for _, b := range all {
				if found := set.Find(Filter{b.Kind, b.Pattern, &b.Name, &b.Principal, &b.Host, b.Operation, b.Permission}); !slices.Equal(found, []Binding{b}) {
					t.Fatalf("seed %d: the filter for %v finds %v", seed, b, found)
				}
			}
			policy := Policy{Enforced: true, OpenWithoutACL: rng.IntN(2) == 0}
			for _, operation := range operations[1:] {
				some := false
				for _, stem := range append(names, "") {
					for _, name := range []string{stem, stem + "?"} {
						want := plainly(all, policy.OpenWithoutACL, operation, Topic, name)
						if outcomes[want]++; policy.Allows(set, alice, operation, Topic, name) != want {
							t.Fatalf("seed %d: %v on %q should be %v under %v", seed, operation, name, want, all)
						}
						some = some || want
					}
				}
				// A literal denial of a prefix's own name leaves the longer names open.
				if policy.AllowsSome(set, alice, operation, Topic) != some {
					t.Fatalf("seed %d: %v on some topic should be %v under %v", seed, operation, some, all)
				}
			}
		}
	}
	if min(outcomes[true], outcomes[false]) < 1000 {
		t.Errorf("the decisions are one-sided: %v", outcomes)
	}
}

func TestOnlySuperUsersAndBrokersWithoutAnAuthorizerPassADenial(t *testing.T) {
	set, _ := new(Set).After(Change{Create: []Binding{{Resource{Topic, Literal, Wildcard}, Everyone, Wildcard, All, Deny}}})
	for want, policies := range map[bool][]Policy{
		true:  {{}, {Enforced: true, SuperUsers: []string{alice.Principal}}},
		false: {{Enforced: true, OpenWithoutACL: true}, {Enforced: true, SuperUsers: []string{Everyone, "User:Alice"}}},
	} {
		for _, policy := range policies {
			if policy.Allows(set, alice, Read, Topic, "t") != want {
				t.Errorf("%+v should give %v", policy, want)
			}
		}
	}
}

func TestAnIPv6HostMatchesHoweverItIsWritten(t *testing.T) {
	for _, host := range []string{"fe80::1", "fe80:0:0:0:0:0:0:1", "FE80::/64"} {
		b := valid
		b.Host = host
		set, err := new(Set).After(Change{Create: []Binding{b}})
		if err != nil || !(&Policy{Enforced: true}).Allows(set, Client{alice.Principal, netip.MustParseAddr("fe80::1%eth0")}, Read, Topic, "t") {
			t.Errorf("%s does not match: %v", host, err)
		}
	}
}

func TestWhatCannotBeStoredIsRefused(t *testing.T) {
	for name, spoil := range map[string]func(*Binding){
		"any kind": func(b *Binding) { b.Kind = kmsg.ACLResourceTypeAny }, "a later kind": func(b *Binding) { b.Kind = lastKind + 1 },
		"match": func(b *Binding) { b.Pattern = kmsg.ACLResourcePatternTypeMatch }, "any operation": func(b *Binding) { b.Operation = kmsg.ACLOperationAny },
		"no permission": func(b *Binding) { b.Permission = 0 }, "no name": func(b *Binding) { b.Name = "" }, "another cluster": func(b *Binding) { b.Kind = Cluster },
		"a bare user": func(b *Binding) { b.Principal = "alice" }, "not UTF-8": func(b *Binding) { b.Host = "\xff" }, "no host": func(b *Binding) { b.Host = "" },
		"a long name": func(b *Binding) { b.Name = strings.Repeat("x", MaxText+1) }, "a bad range": func(b *Binding) { b.Host = "10.0.0.0/33" },
	} {
		b := valid
		if spoil(&b); !errors.Is(b.Check(), kerr.InvalidRequest) {
			t.Errorf("%s gave %v", name, b.Check())
		}
	}
}

func many(count int, name string) (change Change) {
	for i := range count {
		b := valid
		b.Name, b.Principal, b.Pattern = fmt.Sprint(name, i%1000), fmt.Sprint("User:", i/1000), []Pattern{Literal, Prefixed}[i%2]
		change.Create = append(change.Create, b)
	}
	return change
}

func TestASetHasLimits(t *testing.T) {
	full, err := new(Set).After(many(MaxBindings, "t"))
	if err != nil {
		t.Fatal(err)
	}
	if same, err := full.After(Change{Create: []Binding{valid}}); !errors.Is(err, kerr.PolicyViolation) || same != full {
		t.Errorf("one more than the most gave %v", err)
	}
	if _, err := new(Set).After(many(MaxBytes/2000, strings.Repeat("x", 2000))); !errors.Is(err, kerr.PolicyViolation) {
		t.Errorf("too much text gave %v", err)
	}
}

func BenchmarkAllows(b *testing.B) {
	for _, count := range []int{10, MaxBindings} {
		set, _ := new(Set).After(many(count, "orders."))
		policy, client := &Policy{Enforced: true, SuperUsers: []string{"User:admin"}}, Client{"User:0", alice.Address}
		b.Run(fmt.Sprint(count, " ACLs"), func(b *testing.B) {
			for b.Loop() {
				if !policy.Allows(set, client, Read, Topic, "orders.1234") {
					b.Fatal("it is denied")
				}
			}
		})
	}
}
