package settings

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/core/acl"
	"github.com/millrace/millrace/core/principal"
	"github.com/millrace/millrace/core/sasl"
)

// Access is the settings of who may connect, and of what they may do.
type Access struct {
	Policy acl.Policy
	// InitialUser is created in a cluster that has no users.
	InitialUser, InitialPassword string
	// FailureDelay passes before a client is told that it failed to authenticate.
	FailureDelay time.Duration
	// MaxLoginBytes bounds each request of a client that has not authenticated.
	MaxLoginBytes int

	login Login
	// logins has the listeners with settings of their own, by their names in lower case.
	logins map[string]*Login
}

// Login is how the clients of one listener prove who they are.
type Login struct {
	Mechanisms []sasl.Mechanism
	// Passwords has the users of a JAAS entry, who are not the cluster's, and use PLAIN.
	Passwords map[string]string
	// Lifetime is how long a client may go before it authenticates again, or 0 for ever.
	Lifetime time.Duration
	Rules    principal.Rules
}

// LoginOn returns a listener's settings. A listener that has none, or no name, gets the broker's.
func (a *Access) LoginOn(listener string) *Login {
	if own := a.logins[strings.ToLower(listener)]; own != nil {
		return own
	}
	return &a.login
}

// loginSettings can also be given for one listener, after listener.name.NAME.
var loginSettings = []setting[Login]{
	{"connections.max.reauth.ms", "0", millis(0, func(l *Login) *time.Duration { return &l.Lifetime })},
	{"sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512", parseMechanisms},
	{"ssl.principal.mapping.rules", "DEFAULT", func(l *Login, text string) (err error) {
		l.Rules, err = principal.ParseRules(text)
		return err
	}},
}

var accessSettings = append([]setting[Broker]{
	{"allow.everyone.if.no.acl.found", "false", flag(func(b *Broker) *bool { return &b.Policy.OpenWithoutACL })},
	{"authorizer.class.name", "", parseAuthorizer},
	{"connection.failed.authentication.delay.ms", "100", millis(0, func(b *Broker) *time.Duration { return &b.FailureDelay })},
	{"principal.builder.class", defaultBuilder, choice[Broker](nil, defaultBuilder, "")},
	{"sasl.initial.user", "", anyText(func(b *Broker) *string { return &b.InitialUser })},
	{"sasl.server.max.receive.size", "16384", number(1024, 1<<20, func(b *Broker) *int { return &b.MaxLoginBytes })},
	{"super.users", "", parseSuperUsers},
}, forWholeBroker(loginSettings)...)

// accessSecrets are in no table, so that they are neither described nor quoted in an error.
var accessSecrets = []string{initialPassword, jaasConfig}

const (
	initialPassword, jaasConfig = "sasl.initial.password", "sasl.jaas.config"
	standardAuthorizer          = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
	defaultBuilder              = "org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder"
)

func forWholeBroker(table []setting[Login]) (rows []setting[Broker]) {
	for _, s := range table {
		rows = append(rows, setting[Broker]{s.name, s.fallback, func(b *Broker, text string) error { return s.parse(&b.login, text) }})
	}
	return rows
}

func parseMechanisms(l *Login, text string) error {
	l.Mechanisms = nil
	for _, name := range List(strings.ToUpper(text)) {
		if m := sasl.Mechanism(name); (m == sasl.Plain || slices.Contains(sasl.Scrams, m)) && !slices.Contains(l.Mechanisms, m) {
			l.Mechanisms = append(l.Mechanisms, m)
		} else if !slices.Contains(l.Mechanisms, m) {
			return errors.New("a list of PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512")
		}
	}
	if len(l.Mechanisms) == 0 {
		return errors.New("a list of PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512")
	}
	return nil
}

// parseAuthorizer refuses any other authorizer, since to ignore it would leave the data open.
func parseAuthorizer(b *Broker, text string) error {
	if b.Policy.Enforced = text != ""; !slices.Contains([]string{"", "StandardAuthorizer", standardAuthorizer, "kafka.security.authorizer.AclAuthorizer"}, text) {
		return errors.New("empty, or " + standardAuthorizer)
	}
	return nil
}

// parseSuperUsers splits at semicolons, since a certificate's name has commas.
func parseSuperUsers(b *Broker, text string) error {
	for user := range strings.SplitSeq(text, ";") {
		if user = strings.TrimSpace(user); user == "" {
			continue
		}
		if !strings.Contains(user, ":") || strings.Contains(strings.ReplaceAll(user, " ", ""), ",User:") {
			return errors.New("principals with semicolons between them, such as User:admin;User:alice")
		}
		b.Policy.SuperUsers = append(b.Policy.SuperUsers, user)
	}
	return nil
}

// ownLogin is the name of one listener's setting. Kafka puts the mechanism in that of a JAAS entry.
var ownLogin = regexp.MustCompile(`^listener\.name\.([^.]+)\.(?:(?:plain\.)?(sasl\.jaas\.config)|(?:plain\.|scram-sha-256\.|scram-sha-512\.)?(connections\.max\.reauth\.ms)|(sasl\.enabled\.mechanisms|ssl\.principal\.mapping\.rules))$`)

// isOwnLogin tells whether parseAccess reads a name that BrokerNames cannot list.
func isOwnLogin(name string) bool { return ownLogin.MatchString(name) }

// parseAccess follows the tables, and reads what they cannot hold.
func (b *Broker) parseAccess() (err error) {
	if b.InitialPassword = b.given[initialPassword]; (b.InitialUser == "") != (b.InitialPassword == "") {
		return errors.New("settings sasl.initial.user and sasl.initial.password need each other")
	}
	if err := sasl.CheckName(b.InitialUser); err != nil && b.InitialUser != "" {
		return fmt.Errorf("setting sasl.initial.user: %w", err)
	}
	if b.login.Passwords, err = parseJAAS(jaasConfig, b.given[jaasConfig]); err != nil {
		return err
	}
	b.logins = map[string]*Login{}
	for _, name := range slices.Sorted(maps.Keys(b.given)) {
		parts := ownLogin.FindStringSubmatch(name)
		if parts == nil {
			continue
		}
		own, general := *b.LoginOn(parts[1]), strings.Join(parts[2:], "")
		if general == jaasConfig {
			own.Passwords, err = parseJAAS(name, b.given[name])
		} else {
			err = loginSettings[slices.IndexFunc(loginSettings, func(s setting[Login]) bool { return s.name == general })].apply(&own, name, b.given[name])
		}
		if b.logins[strings.ToLower(parts[1])] = &own; err != nil {
			return err
		}
	}
	return nil
}
