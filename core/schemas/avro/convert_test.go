package avro

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"testing"
)

// roundTrip wants a document back as want, or else as it is, and that to encode as it did.
func roundTrip(t *testing.T, schema *Schema, document, want string) []byte {
	t.Helper()
	if want == "" {
		want = document
	}
	encoded, err := schema.Encode(nil, []byte(quoted(document)))
	if err != nil {
		t.Fatalf("%s as %s: %v", document, schema.Text, err)
	}
	decoded, err := Resolve(schema, schema).Decode(nil, encoded)
	if err != nil || string(decoded) != quoted(want) {
		t.Fatalf("%s as %s came back as %s, %v", document, schema.Text, decoded, err)
	}
	if again, err := schema.Encode(nil, decoded); err != nil || string(again) != string(encoded) {
		t.Fatalf("%s as %s was %x, and then %x, %v", document, schema.Text, encoded, again, err)
	}
	return encoded
}

func logicalType(kind, name string) string {
	return `{'type':'` + kind + `','logicalType':'` + name + `'}`
}

const (
	money = `{'type':'bytes','logicalType':'decimal','precision':30,'scale':2}`
	list  = `{'type':'record','name':'L','fields':[{'name':'next','type':['null','L'],'default':null}]}`
	pets  = `[{'type':'map','values':'int'},{'type':'record','name':'Cat','fields':[{'name':'lives','type':'int'}]},{'type':'record','name':'Dog','fields':[{'name':'tricks','type':'int'}]}]`
)

func TestValuesRoundTrip(t *testing.T) {
	for _, c := range []struct{ schema, in, out, hex string }{
		{`'long'`, `9223372036854775807`, ``, "feffffffffffffffff01"},
		{`'long'`, `-9223372036854775808`, ``, "ffffffffffffffffff01"},
		{`'int'`, `6.4e1`, `64`, "8001"},
		{`'float'`, `0.1`, ``, "cdcccc3d"},
		{`'double'`, `-0`, ``, "0000000000000080"},
		{`'double'`, `1e+300`, ``, ""},
		{`{'type':'array','items':'double'}`, `['NaN','Infinity','-Infinity']`, ``, ""},
		{`'string'`, `'é\n\u001b\ud83d\ude00\\'`, `'é\n\u001b😀\\'`, ""},
		{`'bytes'`, `'\u0000\u0080ÿa'`, ``, "080080ff61"},
		{`{'type':'fixed','name':'F','size':2}`, `'ab'`, ``, "6162"},
		{`{'type':'map','values':'boolean'}`, `{'b':true,'a':false}`, ``, "04026201026100" + "00"},
		{money, `1234567890123456789012345678.90`, ``, ""},
		{money, `'-1.28'`, `-1.28`, "0280"},
		{money, `1.28`, ``, "040080"},
		{money, `5e-2`, `0.05`, "0205"},
		{`{'type':'fixed','name':'F','size':3,'logicalType':'decimal','precision':6}`, `-2`, ``, "fffffe"},
		{`{'type':'bytes','logicalType':'decimal','precision':1,'scale':2}`, `'x'`, ``, "0278"},
		{logicalType("int", "date"), `'1969-12-31'`, ``, "01"},
		{logicalType("int", "date"), `2147483647`, ``, ""},
		{logicalType("int", "time-millis"), `'00:00:00.001'`, ``, "02"},
		{logicalType("long", "time-micros"), `-1`, ``, ""},
		{logicalType("long", "timestamp-millis"), `'1970-01-01T00:59:59.999+01:00'`, `'1969-12-31T23:59:59.999Z'`, "01"},
		{logicalType("long", "timestamp-micros"), `1700000000000001`, `'2023-11-14T22:13:20.000001Z'`, ""},
		{logicalType("long", "timestamp-millis"), `9223372036854775807`, ``, ""},
		{logicalType("long", "timestamp-nanos"), `-9223372036854775808`, `'1677-09-21T00:12:43.145224192Z'`, ""},
		{logicalType("long", "local-timestamp-millis"), `'2024-02-29T12:00:00'`, ``, ""},
		{logicalType("long", "local-timestamp-millis"), `'2024-02-29 12:00:00'`, `'2024-02-29T12:00:00'`, ""},
		{logicalType("long", "timestamp-millis"), `'2024-02-29 12:00:00.5+01'`, `'2024-02-29T11:00:00.5Z'`, ""},
		{logicalType("long", "timestamp-millis"), `'2024-02-29T12:00:00-0330'`, `'2024-02-29T15:30:00Z'`, ""},
		{logicalType("string", "uuid"), `'123e4567-e89b-12d3-a456-426614174000'`, ``, ""},
		{`['null','string']`, `{'string':'a'}`, `'a'`, "020261"},
		{`['null','int','long']`, `{'long':1}`, ``, "0402"},
		{`['float','double','long']`, `9007199254740993`, `{'long':9007199254740993}`, ""},
		{`['float','double','long']`, `0.1`, `{'double':0.1}`, ""},
		{`['null',{'type':'map','values':'int'}]`, `{'map':1}`, `{'map':{'map':1}}`, ""},
		{`['null',{'type':'map','values':'int'}]`, `{'null':1}`, ``, ""},
		{`['null',{'type':'record','name':'city','fields':[{'name':'city','type':'string'}]}]`, `{'city':'a'}`, `{'city':{'city':'a'}}`, "020261"},
		{pets, `{'tricks':2}`, `{'Dog':{'tricks':2}}`, "0404"},
		{pets, `{'fins':2}`, `{'map':{'fins':2}}`, ""},
		{list, `{'next':{}}`, `{'next':{'next':null}}`, "0200"},
		{record(`{'name':'n','type':'long','default':9007199254740993},{'name':'m','type':` + money + `,'default':'\u0001'},{'name':'u','type':['null','string'],'default':'x'}`),
			`{}`, `{'n':9007199254740993,'m':0.01,'u':'x'}`, ""},
	} {
		if encoded := hex.EncodeToString(roundTrip(t, parse(t, c.schema), c.in, c.out)); c.hex != "" && encoded != c.hex {
			t.Errorf("%s as %s is %s, want %s", c.in, c.schema, encoded, c.hex)
		}
	}
}

func TestAValueThatDoesNotFitIsNamed(t *testing.T) {
	order := record(`{'name':'lines','type':{'type':'array','items':{'type':'record','name':'Line','fields':[{'name':'n','type':['null','int']}]}}}`)
	for _, c := range [][3]string{
		{order, `{'lines':[{'n':1},{'n':'2'}]}`, `field lines[1].n: want union [null, int], not '2'`},
		{order, `{'lines':[{'n':2147483648}]}`, `field lines[0].n: 2147483648 is out of range for int`},
		{order, `{'lines':[{}]}`, `field lines[0].n: it is missing`},
		{order, `{'lines':[],'line':1}`, `record R has no field 'line'`},
		{order, `{'lines':[],'lines':[]}`, `twice`},
		{order, `{`, `not JSON`},
		{`'long'`, `9223372036854775808`, `out of range`},
		{`'long'`, `1.5`, `want long`},
		{`'long'`, `1e999999999`, `want long`},
		{`'float'`, `1e39`, `out of range`},
		{`'bytes'`, `'€'`, `is no byte`},
		{`{'type':'map','values':{'type':'enum','name':'E','symbols':['A']}}`, `{'k':'B'}`, `field ['k']: enum E has no symbol 'B'`},
		{money, `0.001`, `after the point`},
		{money, `1e28`, `too many digits`},
		{logicalType("long", "timestamp-millis"), `'2024-01-01T00:00:00'`, `a text like '2024-12-31T23:59:30.5Z'`},
		{logicalType("long", "timestamp-millis"), `'2024-01-01 00:00:00'`, `a text like`},
		{logicalType("long", "local-timestamp-millis"), `'2024-01-01 00:00:00+01'`, `a text like`},
		{logicalType("long", "timestamp-millis"), `'2024-01-01T00:00:00.0001Z'`, `exactly`},
		{logicalType("long", "timestamp-nanos"), `'2024-01-01T00:00:00.0000000001Z'`, `exactly`},
		{logicalType("long", "timestamp-nanos"), `'3000-01-01T00:00:00Z'`, `exactly`},
		{logicalType("string", "uuid"), `'7'`, `UUID`},
		{`['int','long']`, `1.5`, `fits no branch`},
		{list, strings.Repeat(`{'next':`, 2000) + `null` + strings.Repeat(`}`, 2000), `nested more than`},
	} {
		_, err := parse(t, c[0]).Encode(nil, []byte(quoted(c[1])))
		expectError(t, c[1], err, c[2])
	}
}

func TestDamagedRecordsAreRefused(t *testing.T) {
	huge := string(binary.AppendVarint(nil, 1<<62))
	for _, c := range [][3]string{
		{record(`{'name':'a','type':'string'}`), huge, "field a: the record ends too soon"},
		{`'string'`, "\x01", "a length is -1"},
		{`'string'`, "\x02\xff", "not UTF-8"},
		{`'int'`, huge, "out of range"},
		{`'long'`, strings.Repeat("\xff", 11), "64 bits"},
		{`'int'`, "\x00\x00", "1 bytes more"},
		{`'boolean'`, "\x02", "a boolean is 2"},
		{`['null']`, "\x02", "nothing at index 1"},
		{`{'type':'array','items':'null'}`, huge, "far larger"},
		{doubling(``, ``), "", "far larger"},
		{list, strings.Repeat("\x02", 5000), "nested more than"},
		{record(`{'name':'a','type':'R'}`), "", "nested more than"},
	} {
		schema := parse(t, c[0])
		_, err := Resolve(schema, schema).Decode(nil, []byte(c[1]))
		expectError(t, c[0], err, c[2])
	}
}

func TestBlocksWithSizesAreRead(t *testing.T) {
	schema := parse(t, `{'type':'array','items':'int'}`)
	if got, err := Resolve(schema, schema).Decode(nil, []byte{3, 4, 2, 4, 2, 6, 0}); string(got) != "[1,2,3]" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestOldRecordsAreReadWithANewSchema(t *testing.T) {
	enum := func(symbols string) string { return `{'type':'enum','name':'E','symbols':[` + symbols + `}` }
	for _, c := range []struct{ writer, reader, in, out string }{
		{record(`{'name':'a','type':'int'},{'name':'gone','type':` + list + `},{'name':'b','type':'string'}`),
			record(`{'name':'c','aliases':['b'],'type':'bytes'},{'name':'new','type':'long','default':9007199254740993},{'name':'a','type':['null','double']}`),
			`{'a':1,'gone':{'next':{}},'b':'é'}`, `{'c':'Ã©','new':9007199254740993,'a':1}`},
		{list, `{'type':'record','name':'n.M','aliases':['.L'],'fields':[{'name':'v','type':'int','default':7},{'name':'next','type':['M','null']}]}`,
			`{'next':{}}`, `{'v':7,'next':{'v':7,'next':null}}`},
		{enum(`'A','B']`), enum(`'B','A']`), `'A'`, `'A'`},
		{enum(`'A','B']`), enum(`'A','Z'],'default':'Z'`), `'B'`, `'Z'`},
		{enum(`'A']`), `{'type':'enum','name':'n.F','aliases':['not a name','.E'],'symbols':['B','A']}`, `'A'`, `'A'`},
		{`{'type':'fixed','name':'a.F','size':1}`, `['null',{'type':'fixed','name':'b.F','size':1}]`, `'x'`, `'x'`},
		{record(`{'name':'was','type':'int'},{'name':'id','type':'int'}`), record(`{'name':'was','aliases':['id'],'type':'int'},{'name':'id','type':'int'}`),
			`{'was':1,'id':2}`, `{'was':1,'id':2}`},
		{`['int','long']`, `'long'`, `{'int':1}`, `1`},
		{`'int'`, `['double','int']`, `1`, `{'int':1}`},
		{logicalType("long", "timestamp-millis"), logicalType("long", "timestamp-micros"), `1000`, `'1970-01-01T00:00:01Z'`},
		{money, `{'type':'bytes','logicalType':'decimal','precision':30,'scale':4}`, `1.50`, `1.50`},
	} {
		writer := parse(t, c.writer)
		encoded, err := writer.Encode(nil, []byte(quoted(c.in)))
		if err != nil {
			t.Fatal(err)
		}
		resolution := Resolve(parse(t, c.reader), writer)
		if got, err := resolution.Decode(nil, encoded); string(got) != quoted(c.out) || resolution.Problems != nil {
			t.Errorf("%s read as %s is %s, %v, with %v", c.in, c.reader, got, err, resolution.Problems)
		}
	}
}

func TestIncompatibilitiesNameTheirField(t *testing.T) {
	nested := func(fields string) string {
		return record(`{'name':'lines','type':['null',{'type':'array','items':{'type':'record','name':'Line','fields':[` + fields + `]}}]}`)
	}
	typed := func(typ string) string { return nested(`{'name':'x','type':` + typ + `}`) }
	for _, c := range [][3]string{
		{nested(``), typed(`['null','int']`), "the writer lacks it, and the reader has no default for it"},
		{typed(`'long'`), typed(`'int'`), "long cannot be read as int"},
		{typed(`['null','int']`), typed(`'int'`), "null cannot be read as int"},
		{typed(`'string'`), typed(`['null','int']`), "string cannot be read as union [null, int]"},
		{typed(`{'type':'fixed','name':'F','size':1}`), typed(`{'type':'fixed','name':'F','size':2}`), "fixed F(1) cannot be read as fixed F(2)"},
		{typed(`{'type':'fixed','name':'F','size':1}`), typed(`{'type':'fixed','name':'G','size':1}`), "fixed F(1) cannot be read as fixed G(1)"},
		{typed(`{'type':'enum','name':'E','symbols':['A','B']}`), typed(`{'type':'enum','name':'E','symbols':['A']}`), "reader E is missing symbol B, and has no default"},
	} {
		problems := Resolve(parse(t, c[1]), parse(t, c[0])).Problems
		if len(problems) != 1 || problems[0].Error() != "field lines[].x: "+c[2] {
			t.Errorf("the problems are %v, want %s", problems, c[2])
		}
	}
}

func TestTheWorkOfComparingIsBounded(t *testing.T) {
	var symbols strings.Builder
	for i := range 21_000 {
		fmt.Fprintf(&symbols, "'s%d',", i)
	}
	text := `{'type':'enum','name':'E','symbols':[` + symbols.String() + `'last']}`
	schema := parse(t, text)
	roundTrip(t, schema, `'last'`, "")
	for _, writer := range []string{text, `{'type':'enum','name':'E','symbols':['last']}`} {
		expectError(t, writer, errors.Join(Resolve(schema, parse(t, writer)).Problems...), "more than 400000 ways")
	}
}
