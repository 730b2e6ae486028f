package avro

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"testing"

	hamba "github.com/hamba/avro/v2"
)

// These tests show why code of this package stands where hamba/avro's could. Each gives
// both the same input. When one fails after an upgrade, look at the code that it names.

// libraryParse gives a panic as an error.
func libraryParse(text string) (schema hamba.Schema, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return hamba.ParseWithCache(quoted(text), "", &hamba.SchemaCache{})
}

func mustLibraryParse(t *testing.T, text string) hamba.Schema {
	t.Helper()
	schema, err := libraryParse(text)
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

// outcome is a result as text, or else its error.
func outcome(result []byte, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return string(result)
}

// expectShortfall wants each outcome to start as stated.
func expectShortfall(t *testing.T, what, theirs, wantTheirs, ours, wantOurs string) {
	t.Helper()
	if !strings.HasPrefix(theirs, quoted(wantTheirs)) || !strings.HasPrefix(ours, quoted(wantOurs)) {
		t.Errorf("%s:\nthe library gives %s\n and was to give %s\nthis package gives %s\n and was to give %s", what, theirs, wantTheirs, ours, wantOurs)
	}
}

// normal.go, outline.go and the defaults in encode.go.
func TestTheLibraryFallsShortInParsing(t *testing.T) {
	for what, c := range map[string]struct{ schema, theirs, ours string }{
		"a size with a fraction": {`{'type':'fixed','name':'F','size':1.5}`,
			`{'name':'F'`, "error: fixed F: its size cannot be 1.5"},
		"the place of a mistake": {record(`{'name':'a','type':'in'}`),
			"error: avro: unknown type: in", "error: field a: type 'in' is unknown"},
		"a long default": {record(`{'name':'a','type':'long','default':9007199254740993}`),
			`{'name':'R','type':'record','fields':[{'name':'a','type':'long','default':9007199254740992}`, `{'fields':[{'default':9007199254740993,`},
		"a default of a later branch": {record(`{'name':'a','type':['string','null'],'default':null}`),
			"error: avro: invalid default", `{'fields':[{'default':null,`},
		"a default of its own record": {record(`{'name':'a','type':{'type':'array','items':'R'},'default':[{'a':[]}]}`),
			"error: panic", `{'fields':[{'default':[{'a':[]}],`},
		"a type with no namespace": {`{'type':'record','name':'n.R','fields':[{'name':'a','type':{'type':'fixed','name':'F','namespace':'','size':1}}]}`,
			`{'name':'n.R','type':'record','fields':[{'name':'a','type':{'name':'n.F'`, `{'fields':[{'name':'a','type':{'name':'F'`},
		"an alias that is also a name": {record(`{'name':'a','type':{'type':'fixed','name':'F','size':1}},{'name':'b','type':{'type':'fixed','name':'G','aliases':['F'],'size':2}},{'name':'c','type':'F'}`),
			`{'name':'R','type':'record','fields':[{'name':'a','type':{'name':'F','type':'fixed','size':1}},{'name':'b','type':{'name':'G','aliases':['F'],'type':'fixed','size':2}},{'name':'c','type':'G'}`,
			`{'fields':[{'name':'a','type':{'name':'F','size':1,'type':'fixed'}},{'name':'b','type':{'aliases':['F'],'name':'G','size':2,'type':'fixed'}},{'name':'c','type':'F'}`},
	} {
		var theirs, ours []byte
		parsed, theirError := libraryParse(c.schema)
		if theirError == nil {
			theirs, theirError = json.Marshal(parsed)
		}
		schema, err := Parse(quoted(c.schema))
		if err == nil {
			ours, err = []byte(schema.Normal), schema.BadDefault
		}
		expectShortfall(t, what, outcome(theirs, theirError), c.theirs, outcome(ours, err), c.ours)
	}
}

// resolve.go and decode.go.
func TestTheLibraryFallsShortInReading(t *testing.T) {
	pair := record(`{'name':'was','type':'int'},{'name':'id','type':'int'}`)
	for what, c := range map[string]struct{ writer, reader, record, theirs, ours string }{
		"the field that breaks": {record(`{'name':'a','type':'long'}`), record(`{'name':'a','type':'int'}`), "\x02",
			"error: reader schema int not compatible with writer schema long", "error: field a: long cannot be read as int"},
		"a branch that is the very type": {`'long'`, `['double','long']`, "\x82\x80\x80\x80\x80\x80\x80\x20",
			`9007199254740992`, `{'long':9007199254740993}`},
		"two branches read as one": {`['int','long']`, `'long'`, "\x00\x02", "error: avro: union type must be unique", `1`},
		"an alias that is also a field": {pair, record(`{'name':'was','aliases':['id'],'type':'int'},{'name':'id','type':'int','default':0}`), "\x02\x04",
			`{'id':0,'was':2}`, `{'was':1,'id':2}`},
		"a record cut short": {pair, pair, "\x02", `null`, "error: field id: the record ends too soon"},
	} {
		var theirs []byte
		var decoded any
		resolved, err := hamba.NewSchemaCompatibility().Resolve(mustLibraryParse(t, c.reader), mustLibraryParse(t, c.writer))
		if err == nil {
			err = hamba.Unmarshal(resolved, []byte(c.record), &decoded)
		}
		if err == nil {
			theirs, err = json.Marshal(decoded)
		}
		ours := outcome(Resolve(parse(t, c.reader), parse(t, c.writer)).Decode(nil, []byte(c.record)))
		expectShortfall(t, what, outcome(theirs, err), c.theirs, ours, c.ours)
	}
}

// json.go, encode.go and union.go. The library takes Go's values, and none that JSON decodes to.
func TestTheLibraryFallsShortInWriting(t *testing.T) {
	for what, c := range map[string]struct{ schema, document, ours string }{
		"a whole number": {`'long'`, `1`, "\x02"},
		"bytes":          {`'bytes'`, `'a'`, "\x02a"},
		"a date":         {logicalType("int", "date"), `'1970-01-02'`, "\x02"},
		"a bare record":  {`['null',` + record(`{'name':'a','type':'string'}`) + `]`, `{'a':'b'}`, "\x02\x02b"},
	} {
		var decoded any
		if err := json.Unmarshal([]byte(quoted(c.document)), &decoded); err != nil {
			t.Fatal(err)
		}
		theirs := outcome(hamba.Marshal(mustLibraryParse(t, c.schema), decoded))
		expectShortfall(t, what, theirs, "error: ", outcome(parse(t, c.schema).Encode(nil, []byte(quoted(c.document)))), c.ours)
	}
}

// resolve.go's queue. A stack overflow cannot be recovered from, so it takes a process of its own.
func TestTheLibraryFallsShortOfRecursiveTypes(t *testing.T) {
	const child = "MILLRACE_TEST_OVERFLOW"
	if os.Getenv(child) != "" {
		debug.SetMaxStack(1 << 20)
		_, _ = hamba.NewSchemaCompatibility().Resolve(mustLibraryParse(t, list), mustLibraryParse(t, list))
		return
	}
	command := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	command.Env = append(os.Environ(), child+"=1")
	if output, err := command.CombinedOutput(); err == nil || !strings.Contains(string(output), "stack overflow") {
		t.Errorf("the library ended with %v: %.300s", err, output)
	}
	roundTrip(t, parse(t, list), `{'next':{'next':null}}`, "")
}
