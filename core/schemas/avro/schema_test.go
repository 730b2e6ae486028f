package avro

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// quoted lets a test write JSON with single quotes.
func quoted(text string) string { return strings.ReplaceAll(text, "'", `"`) }

func parse(t *testing.T, text string, references ...string) *Schema {
	t.Helper()
	for i := range references {
		references[i] = quoted(references[i])
	}
	schema, err := Parse(quoted(text), references...)
	if err == nil {
		err = schema.BadDefault
	}
	if err != nil {
		t.Fatalf("%.300s: %v", text, err)
	}
	return schema
}

func record(fields string) string { return `{'type':'record','name':'R','fields':[` + fields + `]}` }

func expectError(t *testing.T, what string, err error, mention string) {
	t.Helper()
	if mention = quoted(mention); err == nil || !strings.Contains(err.Error(), mention) {
		t.Errorf("%.200s: the error is %.300v, and should mention %s", what, err, mention)
	}
}

// The normal form is hashed into stored digests, so it must never change.
func TestSpellingsShareOneNormalForm(t *testing.T) {
	want := quoted(`{'aliases':['n.A','n.B'],'fields':[{'default':9007199254740993,'name':'a','type':'long'},{'name':'b','type':['null','n.R']}],'name':'n.R','type':'record'}`)
	for _, text := range []string{
		want,
		"\uFEFF" + `{ 'type' : 'record', 'namespace':'n', 'name':'\u0052', 'aliases':['B','A'],` + "\r\n" + `'fields':[
			{'name':'a','type':{'type':'long'},'order':'ascending','aliases':[],'default':9007199254740993}, {'type':['null',{'type':'R'}],'name':'b'}]} `,
	} {
		if got := parse(t, text).Normal; got != want {
			t.Errorf("%s\nbecame %s", text, got)
		}
	}
}

func TestEveryAttributeIsPartOfIdentity(t *testing.T) {
	seen := map[string]string{}
	for _, attributes := range []string{
		`'long'`, `'long','default':9007199254740992`, `'long','default':9007199254740993`, `'long','doc':'a'`, `'long','doc':'b'`,
		`'long','aliases':['z']`, `'long','order':'ignore'`, `'long','pii':true`, `{'type':'long','logicalType':'timestamp-millis'}`,
		`{'type':'long','logicalType':'mine'}`, `['null','long']`, `['long','null']`,
		`{'type':'bytes','logicalType':'decimal','precision':4}`, `{'type':'bytes','logicalType':'decimal','precision':5}`,
	} {
		text := record(`{'name':'a','type':` + attributes + `}`)
		schema := parse(t, text)
		if other, taken := seen[schema.Normal]; taken || schema.Text != quoted(text) {
			t.Errorf("%s is taken for %s, or kept as %s", text, other, schema.Text)
		}
		seen[schema.Normal] = text
	}
}

func TestNamesAreResolvedWithinOneCall(t *testing.T) {
	const money = `{'type':'record','name':'a.Money','fields':[{'name':'in','type':{'type':'enum','name':'Unit','namespace':'','symbols':['EUR']}}]}`
	const order = `{'type':'record','name':'a.Order','aliases':['Money'],'fields':[{'name':'total','type':'Money'},{'name':'in','type':'Unit'}]}`
	roundTrip(t, parse(t, `['a.Order','Unit']`, money, order), `{'a.Order':{'total':{'in':'EUR'},'in':'EUR'}}`, "")
	_, err := Parse(quoted(order))
	expectError(t, "a name from an earlier call", err, `field total: type 'a.Money' is unknown`)
}

func TestInvalidSchemasSayWhy(t *testing.T) {
	for text, mention := range map[string]string{
		``: "not JSON", `string`: "not JSON", `{'type':'int'} x`: "at column 16", "'\xff'": "not UTF-8", `null`: "no type", `{}`: `'type' is missing`,
		"{\r\n 'type':'int',\r\n 'doc':'é',}":                        "at line 3, column 12",
		`{'type':'fixed','name':'F','namespace':'my-shop','size':1}`: `a type cannot be named 'my-shop.F'`,
		`{'type':'int','type':'long'}`:                               "twice",
		`{'type':'int','doc':'\ud800'}`:                              "half of a character",
		`{'type':['int']}`:                                           "must be a string",
		`{'type':'array'}`:                                           `'items' is missing`,
		`['int',['long']]`:                                           "cannot hold a union",
		`['long',{'type':'long','logicalType':'time-micros'}]`:       "has long twice",
		`{'type':'fixed','name':'F','size':-1}`:                      "size cannot be",
		`{'type':'fixed','name':'1F','size':1}`:                      "no digit first",
		`{'type':'fixed','name':'int','size':1}`:                     "cannot be named",
		`{'type':'enum','name':'E','symbols':['A','A']}`:             "repeated",
		`{'type':'enum','name':'E','symbols':['a b']}`:               "invalid symbol",
		`{'type':'enum','name':'E','symbols':['A'],'default':'B'}`:   "none of its symbols",
		record(`7`):                           "field 1 of record R",
		record(`{'name':'a-b','type':'int'}`): "cannot be named",
		record(`{'name':'a'}`):                `field a: 'type' is missing`,
		record(`{'name':'a','type':'int'},{'name':'a','type':'int'}`):                       "field a: it is defined twice",
		record(`{'name':'a','type':` + record(``) + `}`):                                    "field a: type R is defined twice",
		strings.Repeat(`{'type':'map','values':`, 300) + `'int'` + strings.Repeat(`}`, 300): "nested more than 256",
	} {
		_, err := Parse(quoted(text))
		expectError(t, text, err, mention)
	}
}

func TestLargeSchemasAreRefused(t *testing.T) {
	half := `{"type":"int","doc":"` + strings.Repeat("x", MaxSchemaBytes/2) + `"}`
	for name, texts := range map[string][]string{
		"text":       {half + strings.Repeat(" ", MaxSchemaBytes/2)},
		"references": {half, half, half, half, half, half, half, half},
		"name":       {`{"type":"fixed","size":1,"name":"` + strings.Repeat("n", maxNameBytes+1) + `"}`},
		"aliases":    {`{"type":"fixed","size":1,"name":"F","aliases":[` + strings.Repeat(`"a",`, maxTypes) + `"a"]}`},
	} {
		if _, err := Parse(texts[0], texts[1:]...); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// doubling returns a schema in which each record holds the one before it twice.
func doubling(leaf, attributes string) string {
	text := `{'type':'record','name':'R0','fields':[` + leaf + `]}`
	for i := 1; i < 60; i++ {
		text = fmt.Sprintf(`{'type':'record','name':'R%d','fields':[{'name':'a','type':%s%s},{'name':'b','type':'R%d'%[3]s}]}`, i, text, attributes, i-1)
	}
	return text
}

func TestBadDefaultsAreFoundWithoutHarm(t *testing.T) {
	for text, mention := range map[string]string{
		record(`{'name':'a','type':'string','default':null}`):                                     "field a",
		record(`{'name':'a','type':'int','default':1.5}`):                                         "want int",
		record(`{'name':'a','type':'R','default':{}}`):                                            "no default",
		record(`{'name':'a','type':{'type':'fixed','name':'F','size':2000000000},'default':'x'}`): "not 1 bytes",
		doubling(`{'name':'x','type':'int','default':0}`, `,'default':{}`):                        "too large",
	} {
		schema, err := Parse(quoted(text))
		if err != nil {
			t.Fatal(err)
		}
		expectError(t, text, schema.BadDefault, mention)
	}
}
