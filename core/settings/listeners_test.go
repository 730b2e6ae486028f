package settings

import (
	"fmt"
	"strings"
	"testing"
)

func parseLines(lines string) (*Broker, error) {
	given := map[string]string{}
	for _, line := range strings.Fields(lines) {
		name, value, _ := strings.Cut(line, "=")
		given[name] = value
	}
	return ParseBroker(given)
}

func TestKafkaFilesSayWhereTheBrokerIs(t *testing.T) {
	for lines, want := range map[string]string{
		"broker.id=0 port=9093 log.dirs=/a,/b zookeeper.connect=z:2181 num.io.threads=8": "{0 /a 127.0.0.1:9093  map[] [{PLAINTEXT PLAINTEXT 127.0.0.1:9093 :0}]} [num.io.threads zookeeper.connect log.dirs after the first]",
		`process.roles=broker,controller node.id=1 controller.quorum.voters=1@localhost:9093 controller.listener.names=CONTROLLER
		listeners=CONTROLLER://:9093,PLAINTEXT://:9092 advertised.listeners=CONTROLLER://c:9093,PLAINTEXT://h:9092
		listener.security.protocol.map=CONTROLLER:PLAINTEXT,SSL:SSL ssl.keystore.password=x`: "{1  :9092  map[] [{PLAINTEXT PLAINTEXT :9092 h:9092}]} []",
		"node.id=2 controller.quorum.voters=1@a:1,2@b:1 listeners=PLAINTEXT://b:9092,CONTROLLER://b:1":        "{2  b:9092 b:1 map[1:a:1 2:b:1] [{PLAINTEXT PLAINTEXT b:9092 :0}]} []",
		"listeners=IN://:1,OUT://:2 inter.broker.listener.name=IN advertised.listeners=IN://in:1,OUT://out:2": "{-1  :2  map[] [{OUT PLAINTEXT :2 out:2} {IN PLAINTEXT :1 in:1}]} []",
		"process.roles= queued.max.request.bytes=-1":                                                          "{-1    map[] [{PLAINTEXT PLAINTEXT 127.0.0.1:9092 :0}]} [queued.max.request.bytes=-1]",
		"controller.quorum.voter=1@a:1":                                                                       `unknown setting "controller.quorum.voter"; did you mean "controller.quorum.voters"?`,
		"listeners=SSL://:9093":                                                                               "{-1  :9093  map[] [{SSL SSL :9093 :0}]} []",
		"listeners=A://:1 listener.security.protocol.map=A:SASL_PLAINTEXT":                                    "{-1  :1  map[] [{A SASL_PLAINTEXT :1 :0}]} []",
		"authorizer.class.name=x":                                                                             `setting authorizer.class.name is "x", and must be empty, or org.apache.kafka.metadata.authorizer.StandardAuthorizer`,
		"num.io.thread=8":                                                                                     `unknown setting "num.io.thread"; did you mean "num.io.threads"?`,
	} {
		b, err := parseLines(lines)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("{%d %s %s %s %v %v} %v", b.NodeID, b.DataDir, b.Listen, b.PeerListen, b.Voters, b.Listeners, b.Ignored)
		}
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", lines, got, want)
		}
	}
}

func TestLiveSettingsLayerOverThoseAtTheStart(t *testing.T) {
	b, _ := parseLines("log.retention.hours=1 ssl.key.password=secret")
	live := b.Live(map[string]string{"log.retention.ms": "2", "from.the.future": "x"}, map[string]string{"log.retention.ms": "3"})
	if topic, _ := live.Topic(nil); topic.RetentionMillis != 3 {
		t.Errorf("retention is %d ms", topic.RetentionMillis)
	}
	all := fmt.Sprint(live.Describe())
	if want := "{log.retention.ms 3 3} {log.retention.ms 2 2} {log.retention.ms 3600000 1} {log.retention.ms 604800000 0}"; !strings.Contains(all, want) || strings.Contains(all, "secret") {
		t.Errorf("the settings are described as %s", all)
	}
}
