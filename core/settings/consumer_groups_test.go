package settings

import (
	"strings"
	"testing"
	"time"
)

func TestConsumerSettingsAreCheckedAgainstEachOther(t *testing.T) {
	for given, want := range map[string]string{
		"session.timeout.ms=6000":                              "from group.consumer.min.session.timeout.ms (45000)",
		"session.timeout.ms=6000 min.session.timeout.ms=6000":  "",
		"session.timeout.ms=5000 min.session.timeout.ms=5000":  "more than group.consumer.heartbeat.interval.ms",
		"max.heartbeat.interval.ms=100":                        "to group.consumer.max.heartbeat.interval.ms (100)",
		"assignors=range,sticky":                               "uniform, range or both",
		"assignors=":                                           "uniform, range or both",
		"migration.policy=UPGRADE regex.refresh.interval.ms=1": "",
		"migration.policy=both":                                "one of bidirectional",
		"sesion.timeout.ms=50000":                              "did you mean",
	} {
		values := map[string]string{}
		for _, pair := range strings.Fields(given) {
			name, value, _ := strings.Cut(pair, "=")
			values[brokerPrefix+name] = value
		}
		if _, err := ParseBroker(values); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", given, err, want)
		}
	}
}

func TestAGroupsOwnSettingsStayWithinTheBrokersBounds(t *testing.T) {
	b, err := ParseBroker(nil)
	if err != nil {
		t.Fatal(err)
	}
	own := map[string]string{"consumer.session.timeout.ms": "90000", "consumer.heartbeat.interval.ms": " 6000"}
	if got := b.Consumer.Timing(own); got != (GroupTiming{Session: time.Minute, Heartbeat: 6 * time.Second}) || b.Consumer.CheckGroup(own) == nil {
		t.Errorf("got %+v and %v", got, b.Consumer.CheckGroup(own))
	}
}
