package settings

import (
	"errors"
	"fmt"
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
	InitialUser     string
	InitialPassword Secret
	// FailureDelay passes before a client is told that it failed to authenticate.
	FailureDelay time.Duration

	login Login
	// logins has the listeners with settings of their own, by name.
	logins map[string]*Login
}

// Login is how the clients of one listener prove who they are.
type Login struct {
	Mechanisms []sasl.Mechanism
	// Passwords has the users of a JAAS entry, who are not the cluster's, and use PLAIN.
	Passwords map[string]Secret
	Rules     principal.Rules

	lifetime time.Duration
	// lifetimes has the mechanisms with one of their own.
	lifetimes map[sasl.Mechanism]time.Duration
}

// Lifetime is how long a client may go before it authenticates again, or 0 for ever.
func (l *Login) Lifetime(m sasl.Mechanism) time.Duration {
	if own, has := l.lifetimes[m]; has {
		return own
	}
	return l.lifetime
}

// LoginOn returns a listener's settings. A listener that has none, or no name, gets the broker's.
func (a *Access) LoginOn(listener string) *Login {
	if own := a.logins[strings.ToUpper(listener)]; own != nil {
		return own
	}
	return &a.login
}

var lifetimeSetting = setting[Login]{"connections.max.reauth.ms", "0", millis(0, func(l *Login) *time.Duration { return &l.lifetime })}

// loginSettings can also be given for one listener, after listener.name.NAME.
var loginSettings = []setting[Login]{
	lifetimeSetting,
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
	{"sasl.initial.user", "", anyText(func(b *Broker) *string { return &b.InitialUser })},
	{"super.users", "", parseSuperUsers},
}, forWholeBroker(loginSettings)...)

// accessSecrets are in no table, so that they are neither described nor quoted in an error.
var accessSecrets = []string{initialPassword, jaasConfig}

const (
	initialPassword, jaasConfig = "sasl.initial.password", "sasl.jaas.config"
	standardAuthorizer          = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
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

// scopedLogins is the forms that one listener's settings take. Kafka may put a mechanism before two of them.
var scopedLogins = append(namesOf(loginSettings), jaasConfig, "plain."+jaasConfig,
	"plain.connections.max.reauth.ms", "scram-sha-256.connections.max.reauth.ms", "scram-sha-512.connections.max.reauth.ms")

// parseAccess follows the tables, and reads what they cannot hold.
func (b *Broker) parseAccess() (err error) {
	b.InitialPassword = Secret(b.given[initialPassword])
	if err := sasl.CheckName(b.InitialUser); err != nil && b.InitialUser != "" {
		return fmt.Errorf("setting sasl.initial.user: %w", err)
	}
	if b.login.Passwords, err = parseJAAS(jaasConfig, b.given[jaasConfig]); err != nil {
		return err
	}
	b.logins = map[string]*Login{}
	for name := range b.given {
		if listener, _ := splitScoped(name); listener != "" && b.logins[listener] == nil {
			if b.logins[listener], err = b.parseLogin(listener); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *Broker) parseLogin(listener string) (_ *Login, err error) {
	own := b.login
	own.lifetimes = map[sasl.Mechanism]time.Duration{}
	for _, setting := range scopedLogins {
		name := scoped(listener, setting)
		text, set := b.given[name]
		mechanism, isLifetime := strings.CutSuffix(setting, "."+lifetimeSetting.name)
		switch {
		case !set:
		case strings.HasSuffix(setting, jaasConfig):
			own.Passwords, err = parseJAAS(name, text)
		case isLifetime:
			var one Login
			err = lifetimeSetting.apply(&one, name, text)
			own.lifetimes[sasl.Mechanism(strings.ToUpper(mechanism))] = one.lifetime
		default:
			err = loginSettings[slices.Index(namesOf(loginSettings), setting)].apply(&own, name, text)
		}
		if err != nil {
			return nil, err
		}
	}
	return &own, nil
}
