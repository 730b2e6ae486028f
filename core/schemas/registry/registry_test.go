package registry

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/millrace/millrace/core/schemas"
	"github.com/millrace/millrace/core/schemas/avro"
)

const (
	required = `{'name':'a','type':'int'}`
	optional = `{'name':'a','type':'int','default':0}`
)

// inBubble runs a test on a clock that skips the waits.
func inBubble(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) { test(newRig(t)) })
}

func TestRegisteringAndReading(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.ok("GET /subjects", ``, `[]`)
		r.ok("GET /schemas", ``, `[]`)
		r.ok("GET /schemas/types", ``, `['AVRO']`)
		r.ok("POST /subjects/t-value/versions", brings(` 'int' `), `{'id':1}`)
		r.ok("GET /schemas/ids/1?subject=t-value", ``, `{'schema':'\'int\''}`)
		r.ok("POST /subjects/t-value/versions?normalize=True", brings(`{'type':'int'}`, `'schemaType':'AVRO','references':[],'metadata':null,'ruleSet':{}`), `{'id':1}`)
		r.ok("POST /subjects/t-value/versions/", brings(`'long'`, `'id':-1,'version':0`), `{'id':2}`)
		r.ok("POST /subjects/a%2Fb%20c/versions", brings(`'int'`), `{'id':1}`)
		r.ok("GET /subjects", ``, `['a/b c','t-value']`)
		r.ok("GET /subjects?subjectPrefix=:*:t", ``, `['t-value']`)
		r.ok("GET /subjects?offset=1&limit=-1", ``, `['t-value']`)
		r.ok("GET /subjects/:.:t-value/versions", ``, `[1,2]`)
		const second = `{'subject':'t-value','version':2,'id':2,'schema':'\'long\''}`
		r.ok("GET /subjects/t-value/versions/latest", ``, second)
		r.ok("GET /subjects/t-value/versions/-1", ``, second)
		r.ok("POST /subjects/t-value", brings(`'long'`), second)
		r.ok("GET /schemas?subjectPrefix=t&latestOnly=true", ``, "["+second+"\n]")
		r.ok("GET /subjects/t-value/versions/1/schema", ``, `'int'`)
		r.ok("GET /schemas/ids/2/schema", ``, `'long'`)
		r.ok("GET /schemas/ids/1?fetchMaxId=true", ``, `{'schema':'\'int\'','maxId':2}`)
		r.ok("GET /schemas/ids/1/subjects", ``, `['a/b c','t-value']`)
		r.ok("GET /schemas/ids/1/versions", ``, `[{'subject':'a/b c','version':1},{'subject':'t-value','version':1}]`)

		var full described
		if err := json.Unmarshal(r.ask("POST /subjects/t-value/versions", brings(`'long'`), "Confluent-Accept-Unknown-Properties", "true").Body.Bytes(), &full); err != nil {
			t.Fatal(err)
		}
		r.ok("GET /schemas/guids/"+full.GUID, ``, `{'schema':'\'long\''}`)
		r.ok("GET /schemas/guids/"+full.GUID+"/ids", ``, `[{'context':'.','id':2}]`)

		r.fails("GET /schemas/guids/"+full.GUID[:8], ``, 40403, "")
		r.fails("GET /schemas/ids/4294967297", ``, 40403, "")
		r.fails("GET /subjects/none/versions", ``, 40401, "none")
		r.fails("GET /subjects/none/versions/latest", ``, 40401, "none")
		r.fails("GET /subjects/t-value/versions/3", ``, 40402, "3")
		r.fails("GET /subjects/t-value/versions/0", ``, 42202, "")
		r.fails("POST /subjects/none", brings(`'int'`), 40401, "")
		r.fails("POST /subjects/t-value", brings(`'float'`), 40403, "")
	})
}

// A digest is stored, so this value must never change.
func TestDigestsAreFixed(t *testing.T) {
	a, b := schemas.Reference{Name: "a", Subject: "s", Version: 1}, schemas.Reference{Name: "b", Subject: "s", Version: 2}
	if got := digest(`"int"`, []schemas.Reference{b, a}); got != "bac6d5f775d2198727c50d54404f9c3018454125312cfa9fdbd24e3ddf350a71" {
		t.Error(got)
	}
}

func TestBadRequestsSayWhyAndStoreNothing(t *testing.T) {
	inBubble(t, func(r *rig) {
		const register = "POST /subjects/s/versions"
		r.fails(register, `{`, 400, "cannot be read")
		r.fails(register, `{'schema':{'type':'int'}}`, 400, "as a string")
		r.fails(register, `{}`, 42201, "missing")
		r.fails(register, brings(record(`{'name':'a','type':'in'}`)), 42201, "field a")
		r.fails(register, brings(record(`{'name':'a','type':'int','default':null}`)), 42201, "default of field a")
		r.fails(register, brings(`'int'`, `'schemaType':'PROTOBUF'`), 42201, "only AVRO")
		r.fails(register, brings(`'int'`, `'metadata':{'properties':{'k':'v'}}`), 42201, "not supported")
		r.fails(register, brings(`'int'`, `'version':2`), 42201, "its version is 2")
		r.fails(register, brings(`'int'`+strings.Repeat(" ", avro.MaxSchemaBytes)), 42209, "limit")
		r.fails(register, brings(`'int'`, `'references':[`+strings.Repeat(`{},`, avro.MaxReferences)+`{}]`), 42209, "1000")
		r.fails(register, strings.Repeat(" ", maxBody+1), 413, "8 MiB")
		r.fails(register, brings(`'int'`), 415, contentType, "Content-Type", "text/plain")
		for _, subject := range []string{"a%00", "%ff", ":.other:s", strings.Repeat("s", maxSubjectBytes+1)} {
			r.fails("POST /subjects/"+subject+"/versions", brings(`'int'`), 42208, "")
		}
		r.fails("PUT /config", `{'compatibility':'SIDEWAYS'}`, 42203, "FULL_TRANSITIVE")
		r.fails("PUT /config", `{'compatibilityLevel':'FULL'}`, 42203, `"compatibility"`)
		r.fails("PUT /config/s", `{'compatibility':'FULL','alias':'other'}`, 42205, "not supported")
		r.fails("PUT /mode", `{}`, 42204, "IMPORT")
		r.fails("GET /subjects?limit=many", ``, 400, "limit")
		r.fails("PUT /subjects", ``, 405, "")
		r.fails("GET /associations/resources/-/t", ``, 404, "")
		for _, broker := range r.brokers {
			broker.bodyBytes.Add(maxBodies)
		}
		r.fails(register, brings(`'int'`), 42901, "64 MiB")
		for _, broker := range r.brokers {
			if broker.requests.Add(maxRequests); broker.bodyBytes.Load() != maxBodies || r.committed.Revision != 0 {
				t.Error("a refusal left something behind")
			}
		}
		r.fails("GET /subjects", ``, 42901, "1024")
	})
}

func TestEachLevelAllowsWhatItShould(t *testing.T) {
	for _, c := range []struct {
		history []string
		next    string
		allowed string
	}{
		{[]string{record()}, record(optional), "NONE BACKWARD BACKWARD_TRANSITIVE FORWARD FORWARD_TRANSITIVE FULL FULL_TRANSITIVE"},
		{[]string{record()}, record(required), "NONE FORWARD FORWARD_TRANSITIVE"},
		{[]string{record(required)}, record(), "NONE BACKWARD BACKWARD_TRANSITIVE"},
		{[]string{record(required)}, record(`{'name':'a','type':'string'}`), "NONE"},
		{[]string{record(), record(optional)}, record(required), "NONE BACKWARD FORWARD FORWARD_TRANSITIVE FULL"},
		{[]string{record(required), record(optional)}, record(), "NONE BACKWARD BACKWARD_TRANSITIVE FORWARD FULL"},
	} {
		for _, level := range schemas.Levels {
			inBubble(t, func(r *rig) {
				for i, schema := range c.history {
					r.ok("POST /subjects/s/versions", brings(schema), fmt.Sprintf(`{'id':%d}`, i+1))
				}
				if level != schemas.Backward {
					r.ok("PUT /config/s", `{'compatibility':'`+strings.ToLower(string(level))+`'}`, `{'compatibility':'`+string(level)+`'}`)
				}
				allowed := strings.Contains(" "+c.allowed+" ", " "+string(level)+" ")
				r.ok("POST /compatibility/subjects/s/versions", brings(c.next), fmt.Sprintf(`{'is_compatible':%t}`, allowed))
				if allowed {
					r.ok("POST /subjects/s/versions", brings(c.next), fmt.Sprintf(`{'id':%d}`, len(c.history)+1))
				} else {
					r.fails("POST /subjects/s/versions", brings(c.next), schemas.Incompatible, "field a: ")
				}
			})
		}
	}
}

func TestCompatibilityWithOneVersion(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.ok("POST /compatibility/subjects/s/versions/latest", brings(record()), `{'is_compatible':true}`)
		r.ok("POST /subjects/s/versions", brings(record()), `{'id':1}`)
		r.ok("POST /subjects/s/versions", brings(record(optional)), `{'id':2}`)
		r.ok("POST /compatibility/subjects/s/versions/latest?verbose=true", brings(record(required)), `{'is_compatible':true,'messages':[]}`)
		r.ok("POST /compatibility/subjects/s/versions/1?verbose=true", brings(record(required)),
			`{'is_compatible':false,'messages':['the new schema cannot read what version 1 wrote: field a: the writer lacks it, and the reader has no default for it']}`)
		r.fails("POST /compatibility/subjects/s/versions/3", brings(record()), 40402, "")
		r.fails("POST /compatibility/subjects/s/versions/1", brings(`{`), 42201, "")
		r.ok("POST /compatibility/subjects/s/versions/1?verbose=true", brings(`7`),
			`{'is_compatible':false,'messages':['Invalid schema: 7 is no type: want a name in quotes, an object or a list.']}`)
	})
}

func TestDeletion(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.ok("POST /subjects/s/versions", brings(`'int'`), `{'id':1}`)
		r.ok("POST /subjects/s/versions", brings(`'long'`), `{'id':2}`)
		r.fails("DELETE /subjects/s/versions/2?permanent=true", ``, 40407, "")
		r.ok("DELETE /subjects/s/versions/latest", ``, `2`)
		r.fails("DELETE /subjects/s/versions/2", ``, 40406, "")
		r.fails("GET /subjects/s/versions/2", ``, 40402, "")
		r.fails("POST /subjects/s", brings(`'long'`), 40403, "")
		r.ok("POST /subjects/s?deleted=true", brings(`'long'`), `{'subject':'s','version':2,'id':2,'schema':'\'long\''}`)
		r.ok("GET /schemas/ids/2/schema", ``, `'long'`)
		r.ok("POST /subjects/s/versions", brings(`'long'`), `{'id':2}`)
		r.ok("GET /subjects/s/versions", ``, `[1,3]`)
		r.ok("GET /subjects/s/versions?deleted=true", ``, `[1,2,3]`)
		r.ok("GET /subjects/s/versions?deletedOnly=true", ``, `[2]`)
		r.ok("DELETE /subjects/s/versions/2?permanent=true", ``, `2`)
		r.ok("GET /schemas/ids/2/schema", ``, `'long'`)

		r.ok("PUT /config/s", `{'compatibility':'FULL'}`, `{'compatibility':'FULL'}`)
		r.fails("DELETE /subjects/s?permanent=true", ``, 40405, "")
		r.ok("DELETE /subjects/s", ``, `[1,3]`)
		r.fails("DELETE /subjects/s", ``, 40404, "")
		r.fails("GET /config/s", ``, 40408, "")
		r.ok("GET /subjects", ``, `[]`)
		r.ok("GET /subjects?deleted=true", ``, `['s']`)
		r.ok("DELETE /subjects/s?permanent=true", ``, `[1,3]`)
		r.fails("DELETE /subjects/s", ``, 40401, "")
		r.fails("GET /schemas/ids/2", ``, 40403, "")
		r.ok("POST /subjects/s/versions", brings(`'string'`), `{'id':3}`)
		r.ok("GET /subjects/s/versions", ``, `[1]`)
	})
}

func TestReferences(t *testing.T) {
	inBubble(t, func(r *rig) {
		unit := func(symbols string) string {
			return brings(`{'type':'enum','name':'n.Unit','symbols':[` + symbols + `]}`)
		}
		order := func(version int) string {
			return brings(record(`{'name':'in','type':'n.Unit'}`), fmt.Sprintf(`'references':[{'name':'n.Unit','subject':'unit','version':%d}]`, version))
		}
		r.fails("POST /subjects/order/versions", order(1), 42201, `subject "unit"`)
		r.ok("POST /subjects/unit/versions", unit(`'EUR'`), `{'id':1}`)
		r.ok("POST /subjects/unit/versions", unit(`'EUR','USD'`), `{'id':2}`)
		r.ok("POST /subjects/order/versions", order(-1), `{'id':3}`)
		r.ok("POST /subjects/order/versions", order(2), `{'id':3}`)
		r.fails("POST /subjects/order/versions", order(1), schemas.Incompatible, "field in: reader n.Unit is missing symbol USD")
		r.ok("POST /subjects/any/versions", brings(`['R','n.Unit']`, `'references':[{'name':'R','subject':'order','version':1},{'name':'n.Unit','subject':'unit','version':2}]`), `{'id':4}`)
		r.ok("GET /subjects/unit/versions/2/referencedby", ``, `[3,4]`)
		r.ok("GET /subjects/unit/versions/1/referencedby", ``, `[]`)

		r.fails("DELETE /subjects/order", ``, 42206, "[4]")
		r.ok("DELETE /subjects/any", ``, `[1]`)
		r.ok("DELETE /subjects/order", ``, `[1]`)
		r.ok("DELETE /subjects/unit", ``, `[1,2]`)
		r.fails("POST /subjects/order/versions", order(2), 42201, "has been deleted")
		r.fails("DELETE /subjects/order?permanent=true", ``, 42206, "[4]")
		r.ok("DELETE /subjects/any?permanent=true", ``, `[1]`)
		r.ok("DELETE /subjects/order?permanent=true", ``, `[1]`)
	})
}

func TestConfigAndMode(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.ok("GET /config", ``, `{'compatibilityLevel':'BACKWARD'}`)
		r.ok("PUT /config", `{'compatibility':'NONE'}`, `{'compatibility':'NONE'}`)
		r.ok("GET /config/s?defaultToGlobal=true", ``, `{'compatibilityLevel':'NONE'}`)
		r.ok("PUT /config/s", `{'compatibility':'FULL'}`, `{'compatibility':'FULL'}`)
		r.ok("PUT /config/s", `{'normalize':true}`, `{'normalize':true}`)
		r.ok("GET /subjects?deleted=true", ``, `[]`)
		r.ok("DELETE /config/s", ``, `{'compatibilityLevel':'FULL','normalize':true}`)
		r.fails("DELETE /config/s", ``, 40401, "")
		r.ok("DELETE /config", ``, `{'compatibilityLevel':'NONE'}`)

		r.ok("GET /mode", ``, `{'mode':'READWRITE'}`)
		r.fails("GET /mode/s", ``, 40409, "")
		r.ok("POST /subjects/s/versions", brings(`'int'`), `{'id':1}`)
		r.ok("PUT /mode", `{'mode':'READONLY'}`, `{'mode':'READONLY'}`)
		r.ok("POST /subjects/s/versions", brings(`'int'`), `{'id':1}`)
		r.fails("POST /subjects/s/versions", brings(`'long'`), 42205, "read-only")
		r.fails("DELETE /subjects/s", ``, 42205, "read-only")
		r.fails("PUT /config", `{'compatibility':'NONE'}`, 42205, "read-only")
		r.ok("PUT /mode/s", `{'mode':'READWRITE'}`, `{'mode':'READWRITE'}`)
		r.ok("POST /subjects/s/versions", brings(`'long'`), `{'id':2}`)
		r.ok("PUT /mode", `{'mode':'READONLY_OVERRIDE'}`, `{'mode':'READONLY_OVERRIDE'}`)
		r.fails("DELETE /subjects/s", ``, 42205, "read-only")
		r.ok("DELETE /mode", ``, `{'mode':'READONLY_OVERRIDE'}`)

		r.fails("POST /subjects/old/versions", brings(`'string'`, `'id':100`), 42205, "not in import mode")
		r.fails("PUT /mode", `{'mode':'IMPORT'}`, 42205, "force")
		r.ok("PUT /mode/old", `{'mode':'IMPORT'}`, `{'mode':'IMPORT'}`)
		r.fails("POST /subjects/old/versions", brings(`'string'`), 42205, "needs its id")
		r.fails("POST /subjects/old/versions", brings(`'string'`, `'id':1`), 42205, "another schema")
		r.ok("POST /subjects/old/versions", brings(`'string'`, `'id':100,'version':7`), `{'id':100}`)
		r.ok("POST /subjects/old/versions", brings(`'string'`, `'id':100,'version':7`), `{'id':100}`)
		r.fails("POST /subjects/old/versions", brings(`'bytes'`, `'id':99,'version':7`), 42205, "already")
		r.ok("POST /subjects/old/versions", brings(record(`{'name':'a','type':'int','default':null}`), `'id':50,'version':3`), `{'id':50}`)
		r.ok("GET /subjects/old/versions", ``, `[3,7]`)
		r.ok("POST /subjects/s/versions", brings(`'double'`), `{'id':101}`)
	})
}

func TestEveryWriteNeedsItsPermission(t *testing.T) {
	inBubble(t, func(r *rig) {
		for _, c := range [][3]string{
			{"POST /subjects/t-value/versions", brings(`'int'`), "WRITE TOPIC t"},
			{"POST /subjects/t-key/versions", brings(`'int'`), "WRITE TOPIC t"},
			{"POST /subjects/n.Unit/versions", brings(`'int'`), "WRITE TOPIC n.Unit"},
			{"PUT /config/t-value", `{'compatibility':'FULL'}`, "ALTER_CONFIGS TOPIC t"},
			{"DELETE /config/t-value", ``, "ALTER_CONFIGS TOPIC t"},
			{"PUT /mode/t-value", `{'mode':'READONLY'}`, "ALTER_CONFIGS TOPIC t"},
			{"DELETE /mode/t-value", ``, "ALTER_CONFIGS TOPIC t"},
			{"DELETE /subjects/t-value/versions/1", ``, "DELETE TOPIC t"},
			{"DELETE /subjects/t-key", ``, "DELETE TOPIC t"},
			{"PUT /config", `{'compatibility':'FULL'}`, "ALTER_CONFIGS CLUSTER kafka-cluster"},
			{"PUT /mode?force=true", `{'mode':'IMPORT'}`, "ALTER_CONFIGS CLUSTER kafka-cluster"},
			{"POST /subjects/u-value/versions", brings(`'long'`, `'id':9`), "ALTER CLUSTER kafka-cluster"},
		} {
			before := r.committed.Revision
			r.granted = map[string]bool{"WRITE TOPIC u": true}
			if r.fails(c[0], c[1], 40301, strings.Fields(c[2])[0]); r.committed.Revision != before {
				t.Errorf("%s changed something", c[0])
			}
			r.granted[c[2]] = true
			if got := r.ask(c[0], c[1]); got.Code != http.StatusOK {
				t.Errorf("%s with %s: %s", c[0], c[2], got.Body)
			}
		}
	})
}

func TestAVersionThatArrivesDuringACheckIsCheckedToo(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.ok("POST /subjects/s/versions", brings(record()), `{'id':1}`)
		r.before = func() { r.ok("POST /subjects/s/versions", brings(record(optional)), `{'id':2}`) }
		r.fails("POST /subjects/s/versions", brings(record(`{'name':'a','type':'string','default':''}`)), schemas.Incompatible, "version 2")
	})
}

func TestBrokersAgreeOnIDsUnderContention(t *testing.T) {
	inBubble(t, func(r *rig) {
		const kinds = 10
		var answers [6 * kinds]string
		var all sync.WaitGroup
		for i := range answers {
			all.Go(func() {
				schema := fmt.Sprintf(`{'type':'int','doc':'%d'}`, i%kinds)
				answers[i] = send(r.brokers[i%3], fmt.Sprintf("POST /subjects/s%d/versions", i/(3*kinds)), brings(schema)).Body.String()
			})
		}
		all.Wait()
		for i, answer := range answers {
			id := strings.Trim(answer, "{\"id:}\n")
			r.ok("GET /schemas/ids/"+id+"/schema", ``, fmt.Sprintf(`{'type':'int','doc':'%d'}`, i%kinds))
		}
		if totals := r.committed.Totals(); totals.Schemas != kinds || totals.Versions != 2*kinds {
			t.Errorf("%+v", totals)
		}
	})
}

func TestWithoutAMajorityOnlyWhatIsSettledIsAnswered(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.brokers = r.brokers[:1]
		r.ok("POST /subjects/s/versions", brings(`'int'`), `{'id':1}`)
		r.cutOff = true
		r.ok("GET /schemas/ids/1/schema", ``, `'int'`)
		r.ok("GET /subjects/s/versions/1/schema", ``, `'int'`)
		r.ok("POST /subjects/s/versions", brings(`'int'`), `{'id':1}`)
		r.fails("GET /schemas/ids/2", ``, 50002, "majority")
		r.fails("GET /subjects/s/versions/latest", ``, 50002, "majority")
		r.fails("POST /subjects/s/versions", brings(`'long'`), 50002, "majority")
		r.mu.Lock()
		r.cutOff = false
		r.mu.Unlock()
		r.ok("POST /subjects/s/versions", brings(`'long'`), `{'id':2}`)
	})
}
