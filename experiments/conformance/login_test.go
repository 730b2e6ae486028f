package conformance

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

// carol is a user of the cluster, with what SCRAM must escape in her name.
const carol, carolsPassword = "carol,=é", "pass word"

var withCarol = settings{"sasl.initial.user": carol, "sasl.initial.password": carolsPassword}

// loginBare uses version 0 of SaslHandshake, after which messages have only a length.
func (c client) loginBare(mechanism, user, password string) error {
	c.must(&kmsg.SASLHandshakeRequest{Mechanism: mechanism})
	return rawclient.Converse(rawclient.Account(mechanism, user, password), func(message []byte) ([]byte, error) {
		var size int32
		_, err := c.Write(kbin.AppendBytes(nil, message))
		if err = errors.Join(err, binary.Read(c, binary.BigEndian, &size)); err != nil {
			return nil, err
		}
		reply := make([]byte, size)
		_, err = io.ReadFull(c, reply)
		return reply, err
	})
}

func TestEveryMechanismLogsInAtEveryVersion(t *testing.T) {
	b, root := startSecured(t, withCarol)
	p := root.newTopic(1, nil)
	root.grant(rawclient.Allow(carol, toWrite, onTopic, p.Topic))
	for _, mechanism := range rawclient.Mechanisms {
		for version := int16(-1); version <= 2; version++ {
			t.Run(fmt.Sprintf("%s v%d", mechanism, version), func(t *testing.T) {
				login := func(c client, password string) error {
					c.must(apiVersions(3))
					if version < 0 {
						return c.loginBare(mechanism, carol, password)
					}
					_, err := c.Login(rawclient.Account(mechanism, carol, password), version)
					return err
				}
				right, wrong := b.connect(t), b.connect(t)
				check(t, login(right, carolsPassword))
				right.append(p, batchOf("a"))
				if err := login(wrong, "another"); err == nil || version >= 0 && !errors.Is(err, kerr.SaslAuthenticationFailed) {
					t.Errorf("a wrong password gave %v", err)
				}
				wrong.wantClosed()
			})
		}
	}
}

func TestALoginOutOfOrderEndsTheConnection(t *testing.T) {
	b, root := startSecured(t, settings{"listener.name.sasl_plaintext.sasl.enabled.mechanisms": "plain"})
	handshake, proof := &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00admin\x00admin-secret")}
	for name, test := range map[string]struct {
		before []kmsg.Request
		last   kmsg.Request
		want   *kerr.Error
	}{
		"no handshake":            {nil, proof, kerr.IllegalSaslState},
		"two handshakes":          {[]kmsg.Request{handshake}, handshake, kerr.IllegalSaslState},
		"a mechanism that is off": {nil, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-256"}, kerr.UnsupportedSaslMechanism},
		"an empty message":        {[]kmsg.Request{handshake}, &kmsg.SASLAuthenticateRequest{}, kerr.SaslAuthenticationFailed},
		"acting for another":      {[]kmsg.Request{handshake}, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("admin\x00alice\x00alice-secret")}, kerr.SaslAuthenticationFailed},
	} {
		c := b.connect(t)
		for _, request := range test.before {
			c.must(request)
		}
		c.wantOnly(name, test.last, test.want)
		c.wantClosed()
	}
	offered := call[*kmsg.SASLHandshakeResponse](b.connect(t), &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "GSSAPI"}).SupportedMechanisms
	equal(t, "the mechanisms offered", offered, []string{"PLAIN"})
	root.wantOnly("a second login, where none is due", handshake, kerr.IllegalSaslState)
	root.must(rawclient.Metadata())
}

func TestRequestsSentBehindALoginShareItsFate(t *testing.T) {
	b, root := startSecured(t, nil)
	p := root.newTopic(1, nil)
	for _, password := range []string{"wrong", passwordOf(admin)} {
		c := b.connect(t)
		requests := []kmsg.Request{
			&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00admin\x00" + password)}, p.Produce(acksAll, batchOf(password)),
		}
		check(t, c.Send(requests...))
		for _, request := range requests {
			if c.Receive(request.ResponseKind()) != nil {
				break
			}
		}
	}
	root.wantValues(p, passwordOf(admin))
}

func TestNoAnswerTellsWhichUsersExist(t *testing.T) {
	b, _ := startSecured(t, settings{"sasl.initial.user": "known", "sasl.initial.password": carolsPassword})
	challenge := func(b *broker, mechanism, user string) string {
		c := b.connect(t)
		c.must(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism})
		reply := call[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("n,,n=" + user + ",r=nonce")}).SASLAuthBytes
		return regexp.MustCompile(`^r=nonce\w+,`).ReplaceAllString(string(reply), "")
	}
	for _, mechanism := range rawclient.Mechanisms {
		known, _ := b.connect(t).Login(rawclient.Account(mechanism, "known", "wrong"), 2)
		unknown, _ := b.connect(t).Login(rawclient.Account(mechanism, "unknown", "wrong"), 2)
		equal(t, mechanism+"'s refusal of an unknown user", unknown, known)
		wantCode(t, mechanism, known.ErrorCode, kerr.SaslAuthenticationFailed)
	}
	genuine, decoy := challenge(b, "SCRAM-SHA-512", "known"), challenge(b, "SCRAM-SHA-512", "unknown")
	if len(decoy) != len(genuine) || !strings.HasSuffix(decoy, ",i=4096") || decoy == challenge(b, "SCRAM-SHA-512", "another") {
		t.Errorf("a user's challenge is %s, and an unknown name's %s", genuine, decoy)
	}
	equal(t, "an unknown name's challenge after a restart", challenge(b.restart(), "SCRAM-SHA-512", "unknown"), decoy)
}

func TestASessionIsRenewedByItsOwnUserOrEnds(t *testing.T) {
	t.Parallel()
	b := startOn(t, simdisk.New(), securedConfig(settings{"connections.max.reauth.ms": "3600000"}))
	c, other, mechanism, busy := b.as(t, alice), b.as(t, alice), b.as(t, alice), b.as(t, admin)
	last, err := c.Login(rawclient.Account("PLAIN", alice, passwordOf(alice)), 1)
	check(t, err)
	equal(t, "the session's lifetime", last.SessionLifetimeMillis, 3600000)
	c.must(rawclient.Metadata())
	equal(t, "renewing as another user", errors.Is(other.login("PLAIN", admin, passwordOf(admin)), kerr.SaslAuthenticationFailed), true)
	other.wantClosed()
	equal(t, "renewing by another mechanism", errors.Is(mechanism.login("SCRAM-SHA-256", alice, "x"), kerr.UnsupportedSaslMechanism), true)
	mechanism.wantClosed()
	p := busy.newTopic(1, nil)
	busy.must(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	check(t, busy.Send(p.Produce(acksAll, batchOf("in the middle of a login"))))
	busy.wantClosed()

	b.config.Settings["connections.max.reauth.ms"] = "1"
	b = b.restart()
	for _, request := range []kmsg.Request{rawclient.Metadata(), p.Produce(acksAll, batchOf("a"))} {
		c := b.as(t, admin)
		eventually(t, "the session ends", func() bool {
			_, err := rawclient.Call[kmsg.Response](c.Conn, request)
			return err != nil
		})
	}
}

func TestUsersAreManagedByKafkasAPIsAndKept(t *testing.T) {
	b, root := startSecured(t, withCarol)
	logsIn := func(user, password string) (mechanisms []string) {
		for _, mechanism := range rawclient.Mechanisms {
			if b.connect(t).login(mechanism, user, password) == nil {
				mechanisms = append(mechanisms, mechanism)
			}
		}
		return mechanisms
	}
	root.must(rawclient.SetPassword("dave", "first", rawclient.Scram256, rawclient.Scram512))
	equal(t, "with both credentials", logsIn("dave", "first"), rawclient.Mechanisms)
	change := rawclient.SetPassword("dave", "second", rawclient.Scram512)
	change.Deletions = []kmsg.AlterUserSCRAMCredentialsRequestDeletion{
		{Name: "dave", Mechanism: rawclient.Scram256}, {Name: carol, Mechanism: rawclient.Scram256}, {Name: carol, Mechanism: rawclient.Scram512},
	}
	root.must(change)
	equal(t, "with the old password, which was cached", logsIn("dave", "first"), nil)

	delete(b.config.Settings, "sasl.initial.password") // It is needed only while there are no users.
	b = b.restart()
	equal(t, "with the new one", logsIn("dave", "second"), []string{"PLAIN", "SCRAM-SHA-512"})
	equal(t, "the first user, once deleted", logsIn(carol, carolsPassword), nil)
	all := call[*kmsg.DescribeUserSCRAMCredentialsResponse](b.as(t, admin), rawclient.DescribeUsers()).Results
	equal(t, "all users", fmt.Sprint(len(all), all[0].User, len(all[0].CredentialInfos), all[0].CredentialInfos[0].Mechanism, all[0].CredentialInfos[0].Iterations), "1dave1 2 4096")
}

func TestABadCredentialLeavesItsUserAsItWas(t *testing.T) {
	_, root := startSecured(t, nil)
	type upsertion = kmsg.AlterUserSCRAMCredentialsRequestUpsertion
	good := rawclient.SetPassword("dave", "password", rawclient.Scram256).Upsertions[0]
	for name, test := range map[string]struct {
		spoil func(*upsertion)
		want  *kerr.Error
	}{
		"few iterations":    {func(u *upsertion) { u.Iterations = 4095 }, kerr.UnacceptableCredential},
		"many iterations":   {func(u *upsertion) { u.Iterations = 16385 }, kerr.UnacceptableCredential},
		"no salt":           {func(u *upsertion) { u.Salt = nil }, kerr.UnacceptableCredential},
		"a short hash":      {func(u *upsertion) { u.SaltedPassword = u.SaltedPassword[1:] }, kerr.UnacceptableCredential},
		"no mechanism":      {func(u *upsertion) { u.Mechanism = 3 }, kerr.UnsupportedSaslMechanism},
		"the same one anew": {func(u *upsertion) { *u = good }, kerr.DuplicateResource},
	} {
		request := rawclient.SetPassword("dave", "password", rawclient.Scram512)
		test.spoil(&request.Upsertions[0])
		request.Upsertions = append([]upsertion{good}, request.Upsertions...)
		root.wantOnly(name, request, test.want)
	}
	root.wantOnly("the user", rawclient.DescribeUsers("dave"), kerr.ResourceNotFound)
	root.wantOnly("a user twice", rawclient.DescribeUsers("dave", "dave"), kerr.DuplicateResource)
	for _, name := range []string{"", "\xff", strings.Repeat("x", 513)} {
		root.wantOnly("a bad name", rawclient.SetPassword(name, "password", rawclient.Scram256), kerr.UnacceptableCredential)
	}
}

// transcript is a log that may be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *transcript) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *transcript) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func TestNoPasswordReachesTheLogOrDescribeConfigs(t *testing.T) {
	t.Parallel()
	var log transcript
	config := securedConfig(settings{
		"sasl.initial.user": carol, "sasl.initial.password": "initial-secret",
		"listener.name.sasl_plaintext.plain.sasl.jaas.config": `PlainLoginModule required user_admin="admin-secret" user_alice="alice-secret";`,
	})
	config.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	b := startOn(t, simdisk.New(), config)
	for _, mechanism := range rawclient.Mechanisms {
		equal(t, "a login with the fields swapped fails", b.connect(t).login(mechanism, "admin-secret", "wrong-secret") != nil, true)
	}
	equal(t, "a user whom the listener's own entry lacks fails", b.connect(t).login("PLAIN", bob, passwordOf(bob)) != nil, true)
	b.as(t, alice).wantOnly("a hidden topic", rawclient.Metadata("hidden"), kerr.TopicAuthorizationFailed)
	described := b.as(t, admin).must(&kmsg.DescribeConfigsRequest{
		Version: 4, IncludeSynonyms: true, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"}},
	}).AppendTo(nil)
	check(t, b.Close())
	for _, want := range []string{"failed to authenticate", "principal=User:alice", "name=hidden"} {
		equal(t, "the log has "+want, strings.Contains(log.String(), want), true)
	}
	equal(t, "the JAAS entry is described", bytes.Contains(described, []byte("plain.sasl.jaas.config")), true)
	equal(t, "secrets shown", regexp.MustCompile(`\w+-secret`).FindAllString(log.String()+string(described), -1), nil)
}

// The exercises of TestEveryAdvertisedVersionWorks, whose broker has no SASL and no authorizer.

func exerciseHandshake(c client, _ partition, version int16) {
	c.wantOnly("SaslHandshake", &kmsg.SASLHandshakeRequest{Version: version, Mechanism: "PLAIN"}, kerr.IllegalSaslState)
}

func exerciseAuthenticate(c client, _ partition, version int16) {
	c.wantOnly("SaslAuthenticate", &kmsg.SASLAuthenticateRequest{Version: version}, kerr.IllegalSaslState)
}

func exerciseUsers(c client, _ partition, _ int16) {
	name := newName()
	c.must(rawclient.SetPassword(name, "password", rawclient.Scram256))
	settle(c.t, func() bool {
		return call[*kmsg.DescribeUserSCRAMCredentialsResponse](c, rawclient.DescribeUsers(name)).Results[0].ErrorCode == 0
	})
	c.must(rawclient.DescribeUsers(name))
}

// Java's client takes a null list for a failure.
func exerciseQuotas(c client, _ partition, version int16) {
	request := at(version, rawclient.DescribeQuotas(alice))
	entries := c.must(request).(*kmsg.DescribeClientQuotasResponse).Entries
	equal(c.t, "the list is empty, and not null", entries != nil && len(entries) == 0, true)
	request.Components[0].Match = nil
	c.wantOnly("a filter that lacks its name", request, kerr.InvalidRequest)
}

func exerciseACLs(c client, p partition, version int16) {
	for _, request := range []kmsg.Request{rawclient.CreateACLs(rawclient.Allow(alice, toRead, onTopic, p.Topic)), rawclient.DescribeACLs(alice), rawclient.DeleteACLs(alice)} {
		c.wantOnly(kmsg.NameForKey(request.Key()), at(version, request), kerr.SecurityDisabled)
	}
}
