package server

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"
)

// account is the name of the one user and of the one database.
const account = "sumac"

// The codes that open a connection's first message in place of a version.
const (
	cancelRequest = 1234<<16 + 5678 + iota
	tlsRequest
	gssRequest
)

// maxLoginMessage is all that a client can have the server hold before it has logged in.
const maxLoginMessage = 10_000

const (
	plainMechanism = "SCRAM-SHA-256"
	boundMechanism = "SCRAM-SHA-256-PLUS"
)

func credentialsOf(password string) (*scram.Server, error) {
	client, err := scram.SHA256.NewClient(account, password, "")
	if err != nil { // clients too take a password as it is where SASLprep refuses it
		client, err = scram.SHA256.NewClientUnprepped(account, password, "")
	}
	if err != nil {
		return nil, err
	}
	stored, err := client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: rand.Text(), Iters: 4096})
	if err != nil {
		return nil, err
	}
	return scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) { return stored, nil })
}

// login takes a connection from its first byte to its first ReadyForQuery.
func (c *conn) login() error {
	socket := c.socket
	ctx, cancel := context.WithCancel(c.server.draining)
	defer cancel()
	defer after(c.server.LoginTimeout, cancel)()
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	defer stop()

	parameters, err := c.greet()
	if err != nil {
		return err
	}
	if _, encrypted := c.socket.(*tls.Conn); c.server.needsTLS && !encrypted {
		return fatal(invalidAuthorization, "this server needs TLS; connect with sslmode=verify-full")
	}
	if err := c.authenticate(ctx, parameters["user"]); err != nil {
		return err
	}
	if name := parameters["database"]; name != "" && name != account {
		return fatal(unknownDatabase, "there is no database %q; connect to %q", name, account)
	}
	if !stop() {
		return errGone
	}
	if err := c.server.admit(c); err != nil {
		return err
	}
	c.limit, c.patience = c.server.MaxMessage, c.server.IdleTimeout
	c.send(&pgproto3.AuthenticationOk{})
	if c.initial, err = startupSettings(parameters); err != nil {
		return err
	}
	if err := c.openSession(); err != nil {
		return err
	}
	c.sendSettings()
	c.send(&pgproto3.BackendKeyData{ProcessID: c.id, SecretKey: c.secret})
	return c.ready()
}

// greet reads up to the startup message, and returns its parameters.
func (c *conn) greet() (map[string]string, error) {
	for asked := map[uint32]bool{}; ; {
		if _, err := c.in.Peek(1); err != nil {
			return nil, errGone
		}
		body, err := c.counted()
		if err != nil {
			return nil, err
		} else if len(body) < 4 {
			return nil, fatal(protocolViolation, "the startup message is too short")
		}
		code := binary.BigEndian.Uint32(body)
		switch {
		case code == cancelRequest:
			if m := new(pgproto3.CancelRequest); m.Decode(body) == nil {
				c.server.cancel(m.ProcessID, m.SecretKey)
			}
			return nil, errGone
		case code != tlsRequest && code != gssRequest || asked[code]:
			return c.startup(body)
		case code == tlsRequest && c.server.TLS != nil:
			err = c.encrypt()
		default:
			c.out = append(c.out, 'N')
			err = c.flush()
		}
		if asked[code] = true; err != nil {
			return nil, err
		}
	}
}

func (c *conn) encrypt() error {
	if c.in.Buffered() > 0 { // anyone on the way could have put it there
		return fatal(protocolViolation, "unencrypted data followed the request for TLS")
	}
	c.out = append(c.out, 'S')
	if err := c.flush(); err != nil {
		return err
	}
	secure := tls.Server(c.socket, c.server.TLS)
	if secure.HandshakeContext(c.ctx) != nil {
		return errGone
	}
	c.socket = secure
	c.in.Reset(secure)
	return nil
}

// startup reads the startup message, and settles the version of the protocol.
func (c *conn) startup(body []byte) (map[string]string, error) {
	asked := binary.BigEndian.Uint32(body)
	if asked>>16 != 3 {
		return nil, fatal(unsupported, "protocol %d.%d is not supported; there are 3.0 and 3.2", asked>>16, asked&0xffff)
	}
	version, secret := uint32(pgproto3.ProtocolVersion30), 4
	if asked >= pgproto3.ProtocolVersion32 {
		version, secret = pgproto3.ProtocolVersion32, 32
	}
	c.secret = make([]byte, secret)
	_, _ = rand.Read(c.secret) // it never fails
	binary.BigEndian.PutUint32(body, version)
	var m pgproto3.StartupMessage
	if err := m.Decode(body); err != nil {
		return nil, fatal(protocolViolation, "the startup message is malformed: %v", err)
	}
	var extensions []string
	for _, name := range slices.Sorted(maps.Keys(m.Parameters)) {
		if strings.HasPrefix(name, "_pq_.") {
			extensions = append(extensions, name)
			delete(m.Parameters, name)
		}
	}
	if version != asked || extensions != nil {
		c.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: version, UnrecognizedOptions: extensions})
	}
	return m.Parameters, nil
}

// authenticate goes through the whole exchange even for an unknown user.
func (c *conn) authenticate(ctx context.Context, user string) error {
	ask := func(question pgproto3.BackendMessage, answer pgproto3.FrontendMessage) error {
		c.send(question)
		if err := c.flush(); err != nil {
			return err
		}
		if kind, err := c.await(ctx, 0); err != nil || kind == 'X' {
			return errGone
		} else if kind != 'p' {
			return fatal(protocolViolation, "expected a SASL response, but got a message of type %q", kind)
		}
		return c.decode(answer)
	}
	binding, mechanisms := c.channelBinding(), []string{plainMechanism}
	if binding.IsSupported() {
		mechanisms = []string{boundMechanism, plainMechanism}
	}
	var first pgproto3.SASLInitialResponse
	if err := ask(&pgproto3.AuthenticationSASL{AuthMechanisms: mechanisms}, &first); err != nil {
		return err
	}
	if !slices.Contains(mechanisms, first.AuthMechanism) || (first.AuthMechanism == boundMechanism) != strings.HasPrefix(string(first.Data), "p=") {
		return fatal(protocolViolation, "the SASL mechanism %.40q was not offered, or does not suit its message", first.AuthMechanism)
	}
	exchange := c.server.credentials.NewConversationWithChannelBinding(binding)
	challenge, err := exchange.Step(string(first.Data))
	if err != nil {
		return fatal(protocolViolation, "the SCRAM message is refused: %v", err)
	}
	var proof pgproto3.SASLResponse
	if err := ask(&pgproto3.AuthenticationSASLContinue{Data: []byte(challenge)}, &proof); err != nil {
		return err
	}
	signature, err := exchange.Step(string(proof.Data))
	if err != nil || !exchange.Valid() || user != account {
		return fatal(invalidPassword, "password authentication failed for user %.63q", user)
	}
	c.send(&pgproto3.AuthenticationSASLFinal{Data: []byte(signature)})
	return nil
}

// channelBinding is the hash of the server's certificate (RFC 5929), if it is known which one the client saw.
func (c *conn) channelBinding() (none scram.ChannelBinding) {
	config := c.server.TLS
	if _, encrypted := c.socket.(*tls.Conn); !encrypted || len(config.Certificates) != 1 || config.GetCertificate != nil || config.GetConfigForClient != nil {
		return none
	}
	certificate, err := x509.ParseCertificate(config.Certificates[0].Certificate[0])
	if err != nil {
		return none
	}
	hash, ok := map[x509.SignatureAlgorithm]crypto.Hash{
		x509.SHA256WithRSA: crypto.SHA256, x509.SHA384WithRSA: crypto.SHA384, x509.SHA512WithRSA: crypto.SHA512,
		x509.ECDSAWithSHA256: crypto.SHA256, x509.ECDSAWithSHA384: crypto.SHA384, x509.ECDSAWithSHA512: crypto.SHA512,
	}[certificate.SignatureAlgorithm]
	if !ok {
		return none
	}
	h := hash.New()
	h.Write(certificate.Raw)
	return scram.ChannelBinding{Type: scram.ChannelBindingTLSServerEndpoint, Data: h.Sum(nil)}
}
