package avro

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	hamba "github.com/hamba/avro/v2"
)

// inventor makes a schema and a value of it. Two with one seed differ only where one of them strays.
type inventor struct {
	shared, stray *rand.Rand
}

func (v inventor) pick(n int) int {
	if choice := v.shared.IntN(n); v.stray == nil || v.stray.IntN(8) > 0 {
		return choice
	}
	return v.stray.IntN(n)
}

func (v inventor) invent(name string, depth int) (schema, document string) {
	below := inventor{rand.New(rand.NewPCG(v.shared.Uint64(), 0)), v.stray}
	switch kind := v.pick(11); {
	case kind == 7 && depth > 0:
		schema, document = below.invent(name, depth-1)
		return `{'type':'array','items':` + schema + `}`, `[` + document + `,` + document + `]`
	case kind == 8 && depth > 0:
		schema, document = below.invent(name, depth-1)
		return `{'type':'map','values':` + schema + `}`, `{'k':` + document + `}`
	case kind > 8 && depth > 0 || depth == 3:
		var fields, members []string
		for i := range 4 {
			field := fmt.Sprint(name, i)
			schema, document = below.invent(field, depth-1)
			switch v.pick(5) {
			case 0:
				continue
			case 1:
				schema = `['null',` + schema + `],'default':null`
			}
			fields, members = append(fields, `{'name':'`+field+`','type':`+schema+`}`), append(members, `'`+field+`':`+document)
		}
		return `{'type':'record','name':'R` + name + `','fields':[` + strings.Join(fields, ",") + `]}`, `{` + strings.Join(members, ",") + `}`
	case kind == 6:
		return `{'type':'enum','name':'E` + name + `','symbols':['A'` + []string{``, `,'B'`}[v.pick(2)] + `]}`, `'A'`
	default:
		scalars := [][2]string{{`'int'`, `-70`}, {`'long'`, `9007199254740993`}, {`'float'`, `1.5`}, {`'double'`, `0.1`}, {`'string'`, `'text'`}, {`'bytes'`, `'abc'`}}
		return scalars[kind%6][0], scalars[kind%6][1]
	}
}

// Where the library's own resolution works, it is a second opinion.
func TestVerdictsAndBytesAgreeWithTheLibrary(t *testing.T) {
	verdicts := map[bool]int{}
	for seed := range uint64(600) {
		writerText, document := inventor{shared: rand.New(rand.NewPCG(seed, 0))}.invent("f", 3)
		readerText, _ := inventor{rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1))}.invent("f", 3)
		writer, reader := parse(t, writerText), parse(t, readerText)
		theirs := func(schema *Schema) hamba.Schema {
			parsed, err := hamba.ParseWithCache(schema.Text, "", &hamba.SchemaCache{})
			if err != nil {
				t.Fatal(err)
			}
			return parsed
		}
		resolution, theirError := Resolve(reader, writer), hamba.NewSchemaCompatibility().Compatible(theirs(reader), theirs(writer))
		if verdicts[theirError == nil]++; (theirError == nil) != (resolution.Problems == nil) {
			t.Fatalf("seed %d: %s read as %s: %v, but the library says %v", seed, writer.Text, reader.Text, resolution.Problems, theirError)
		}
		encoded := roundTrip(t, writer, document, "")
		var first, second any
		if err := hamba.Unmarshal(theirs(writer), encoded, &first); err != nil {
			t.Fatalf("seed %d: the library cannot read %s: %v", seed, document, err)
		}
		if theirError != nil {
			continue
		}
		// What a compatible reader shows is a value of its own schema.
		shown, err := resolution.Decode(nil, encoded)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		err = hamba.Unmarshal(theirs(reader), roundTrip(t, reader, string(shown), ""), &second)
		if err != nil || reader.Normal == writer.Normal && !reflect.DeepEqual(first, second) {
			t.Fatalf("seed %d: %v became %v, %v", seed, first, second, err)
		}
	}
	if verdicts[true] < 100 || verdicts[false] < 100 {
		t.Errorf("the verdicts are lopsided: %v", verdicts)
	}
}

// FuzzParse has the limits and the library's panics to find.
func FuzzParse(f *testing.F) {
	for _, schema := range []string{money, list, pets, record(`{'name':'a','aliases':['b'],'type':{'type':'fixed','name':'n.F','size':1},'default':'x'}`),
		`{'type':'enum','name':'E','symbols':['A'],'default':'A'}`, logicalType("long", "timestamp-nanos")} {
		f.Add(quoted(schema), []byte{2, 0})
	}
	f.Fuzz(func(t *testing.T, text string, record []byte) {
		schema, err := Parse(text)
		if err != nil {
			return
		}
		resolution := Resolve(schema, schema)
		if resolution.Problems != nil {
			t.Fatalf("it cannot read itself: %v", resolution.Problems)
		}
		if document, err := resolution.Decode(nil, record); err == nil {
			if encoded, err := schema.Encode(nil, document); err == nil {
				if again, err := resolution.Decode(nil, encoded); string(again) != string(document) {
					t.Fatalf("%s came back as %s, %v", document, again, err)
				}
			}
		}
	})
}
