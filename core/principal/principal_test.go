package principal

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"
)

func TestASubjectIsWrittenAsJavaWritesIt(t *testing.T) {
	one := func(value string, id ...int) pkix.RelativeDistinguishedNameSET {
		return pkix.RelativeDistinguishedNameSET{{Type: id, Value: value}}
	}
	common := func(value string) pkix.RelativeDistinguishedNameSET { return one(value, 2, 5, 4, 3) }
	for want, subject := range map[string]pkix.RDNSequence{
		"":                             {},
		"O=Mill,CN=alice":              {common("alice"), one("Mill", 2, 5, 4, 10)},
		"CN=é,DC=example":              {one("example", 0, 9, 2342, 19200300, 100, 1, 25), common("é")},
		`CN=\ a\,O\=b \#\00\ ,O=c`:     {one("c", 2, 5, 4, 10), common(" a,O=b #\x00 ")},
		"CN=a+OU=b":                    {append(common("a"), one("b", 2, 5, 4, 11)...)},
		"1.2.840.113549.1.9.1=#130161": {one("a", 1, 2, 840, 113549, 1, 9, 1)},
	} {
		encoded, _ := asn1.Marshal(subject)
		if got, err := DistinguishedName(encoded); got != want || err != nil {
			t.Errorf("got %q, %v, and want %q", got, err, want)
		}
	}
}

func TestTheFirstRuleThatMatchesTheWholeNameApplies(t *testing.T) {
	const several = `RULE:^CN=(.*?),OU=Services.*$/$1/L, RULE:^CN=([^,]*),OU=([^,]*)$/$1@$2/U,
		RULE:^CN=a\/b$/\$x\/$3/ , RULE:CN=(\d)/$10x/,DEFAULT`
	for _, test := range [][3]string{
		{"", "CN=a", "CN=a"}, {several, "CN=Duke,OU=Services,O=b", "duke"}, {several, "CN=duke,OU=b", "DUKE@B"},
		{several, "CN=a/b", "$x/$3"}, {several, "CN=7", "70x"}, {several, "CN=77", "CN=77"}, {"RULE:^CN=a$/b/", "CN=ab", ""},
	} {
		rules, err := ParseRules(test[0])
		if err != nil {
			t.Fatal(err)
		}
		if got, err := rules.Apply(test[1]); got != test[2] || (err != nil) != (got == "") {
			t.Errorf("%s gave %q, %v, and should give %q", test[1], got, err, test[2])
		}
	}
	for _, text := range []string{"default", "RULE:a/b", "RULE:(/b/", "RULE:a/b/X", "DEFAULT DEFAULT", "RULE:(?=a)/b/"} {
		if _, err := ParseRules(text); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}
