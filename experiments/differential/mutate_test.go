package differential

import (
	"bytes"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// visit calls f for every field and list item within v, parents first.
func visit(path string, v reflect.Value, f func(path string, v reflect.Value)) {
	if path != "" {
		f(path, v)
	}
	switch {
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			if name := v.Type().Field(i).Name; name != "Version" && name != "UnknownTags" {
				visit(strings.TrimPrefix(path+"."+name, "."), v.Field(i), f)
			}
		}
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		for i := range v.Len() {
			visit(fmt.Sprintf("%s[%d]", path, i), v.Index(i), f)
		}
	}
}

func lastField(path string) string { return path[strings.LastIndex(path, ".")+1:] }

// clone copies a request, so that no list in it is shared.
func clone(request kmsg.Request) kmsg.Request {
	copied := reflect.New(reflect.TypeOf(request).Elem())
	copied.Elem().Set(reflect.ValueOf(request).Elem())
	visit("", copied.Elem(), func(_ string, v reflect.Value) {
		if v.Kind() == reflect.Slice && !v.IsNil() {
			v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		}
	})
	return copied.Interface().(kmsg.Request)
}

type edge struct {
	name  string
	value any
}

// edges returns the edge cases of a field. unknown is a valid name that names nothing.
func edges(v reflect.Value, unknown string) (found []edge) {
	const longestTopic = 249
	texts := []edge{{"empty", ""}, {"unknown", unknown}, {"illegal", unknown + " ü!"}, {"long", unknown + strings.Repeat("x", longestTopic)}}
	switch v.Kind() {
	case reflect.Bool:
		return []edge{{"flipped", !v.Bool()}}
	case reflect.String:
		return texts
	case reflect.Pointer:
		for _, text := range texts {
			found = append(found, edge{text.name, new(text.value.(string))})
		}
		return append(found, edge{"null", (*string)(nil)})
	case reflect.Array:
		return []edge{{"null", [16]byte{}}, {"unknown", [16]byte{1, 2, 3}}}
	case reflect.Slice:
		return []edge{
			{"null", reflect.Zero(v.Type()).Interface()}, {"empty", reflect.MakeSlice(v.Type(), 0, 0).Interface()},
			{"repeated", reflect.AppendSlice(v.Slice3(0, v.Len(), v.Len()), v).Interface()},
		}
	case reflect.Struct:
		return nil
	}
	most := int64(1)<<(v.Type().Bits()-1) - 1
	return []edge{{"least", -most - 1}, {"-2", -2}, {"-1", -1}, {"0", 0}, {"1", 1}, {"2", 2}, {"most", most}}
}

// mutants returns copies of a request that each have one field at one edge, by
// labels such as "Topics[0].Topic=empty". Those that encode like the request, or
// like an earlier mutant, are left out, and with them the fields of other versions.
func mutants(request kmsg.Request, unknown string) (labels []string, byLabel map[string]kmsg.Request) {
	byLabel = map[string]kmsg.Request{}
	encodings := [][]byte{request.AppendTo(nil)}
	visit("", reflect.ValueOf(request).Elem(), func(path string, v reflect.Value) {
		for _, e := range edges(v, unknown) {
			original := reflect.ValueOf(v.Interface())
			v.Set(reflect.ValueOf(e.value).Convert(v.Type()))
			encoded, known := request.AppendTo(nil), false
			for _, other := range encodings {
				known = known || bytes.Equal(encoded, other)
			}
			if label := path + "=" + e.name; !known {
				labels, byLabel[label], encodings = append(labels, label), clone(request), append(encodings, encoded)
			}
			v.Set(original)
		}
	})
	return labels, byLabel
}

// probe is a request that works, from which the edge cases of its fields are derived.
type probe struct {
	api  kmsg.Key
	name string
	// prepare sets the broker up, and returns the request.
	prepare func(c *client) kmsg.Request
	// effect, if the request has any, asks what it did. Each mutant then gets a broker that is prepared afresh.
	effect func(c *client)
	// costly limits the mutants to the oldest and newest versions.
	costly bool
	// except matches the labels of mutants that must not be sent.
	except string
}

// racing matches the timeouts so short that Kafka's answer depends on which thread is first.
var racing = regexp.MustCompile(`^TimeoutMillis=(least|-?\d)$`)

func (p probe) run(c *client, mutate bool) {
	request := at(c.version, p.prepare(c))
	labels, changed := mutants(request, c.name("unknown"))
	if c.ask("as it is", request); p.effect != nil {
		p.effect(c)
	}
	seen := slices.Clone(c.names.seen)
	for _, label := range labels {
		switch {
		case !mutate, racing.MatchString(label), p.except != "" && regexp.MustCompile(p.except).MatchString(label):
		case p.effect == nil:
			c.ask(label, changed[label])
			c.names.seen = slices.Clone(seen) // An id that only one side gives must not renumber the later ones.
		default:
			c.within(label, func() {
				_, changed := mutants(at(c.version, p.prepare(c)), c.name("unknown"))
				c.ask("answer", changed[label])
				p.effect(c)
			})
		}
	}
}
