package sdk

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"parley/spec"
)

// Enrolment is a new harness that waits for a person to approve it at ApprovalURL.
type Enrolment struct {
	spec.Enrolment
	// Thumbprint identifies the new key. The approval page shows the same one.
	Thumbprint string

	client *Client
}

// Enrol makes a key, pins the server's public keys, and asks to enrol a harness.
// Kind and Custody default to an SDK that keeps its key in a file.
func Enrol(ctx context.Context, serverURL string, description spec.NewEnrolment, options Options) (*Enrolment, error) {
	c, err := meet(ctx, serverURL, options)
	if err != nil {
		return nil, err
	}
	description.Kind, description.Custody = cmp.Or(description.Kind, spec.SDK), cmp.Or(description.Custody, spec.CustodyFile)
	started, err := Call(ctx, c, spec.StartEnrolment, &spec.WithBody[spec.NewEnrolment]{Body: description})
	if err != nil {
		return nil, err
	}
	return &Enrolment{Enrolment: started, Thumbprint: c.signer.thumbprint, client: c}, nil
}

// meet returns a client that has a new key, and has pinned the server's.
func meet(ctx context.Context, serverURL string, options Options) (*Client, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	h, err := newHarness(serverURL, key)
	if err != nil {
		return nil, err
	}
	c := newClient(h, options)
	server, err := Call(ctx, c, spec.GetServer, nil)
	if err != nil {
		return nil, err
	}
	return c, h.pin(server)
}

// Complete trades the code from the approval page for a client, which is only in
// memory until [Client.Save]. A wrong code is [spec.InvalidRequest], and can be
// followed by another.
func (e *Enrolment) Complete(ctx context.Context, code string) (*Client, error) {
	c, in := e.client, spec.EnrolmentCode{ID: e.ID}
	in.Body.Code = code
	r, err := newRequest(spec.Route(spec.CompleteEnrolment), &in)
	if err != nil {
		return nil, err
	}
	r.nonce = spec.TransactionHash(e.Transaction).String()
	enrolled, err := decodeAnswer[spec.Enrolled](ctx, c, r)
	if err != nil {
		return nil, err
	}
	c.identity.Person, c.identity.Harness = enrolled.Self.Person.PersonID, enrolled.Self.Harness.HarnessID
	if enrolled.Self.Agent != nil {
		c.identity.Agent = *enrolled.Self.Agent
	}
	c.tokens.Store(tokensOf(enrolled.Tokens))
	return c, nil
}

func newHarness(serverURL string, key *ecdsa.PrivateKey) (*harness, error) {
	address, err := parseServerURL(serverURL)
	if err != nil {
		return nil, err
	}
	signer, err := newSigner(key)
	if err != nil {
		return nil, err
	}
	identity := Identity{URL: address.String(), Thumbprint: signer.thumbprint}
	return &harness{identity: identity, signer: signer, refreshing: make(chan struct{}, 1)}, nil
}

// pin refuses a remote server that claims another's origin, since it could pass
// our proofs on to that one.
func (h *harness) pin(server spec.ServerInfo) error {
	dialled, err := parseServerURL(h.identity.URL)
	if err != nil {
		return err
	}
	origin, err := parseServerURL(server.Origin)
	if err != nil || len(server.Keys) == 0 {
		return fmt.Errorf("%s is not a Parley server: it names no usable origin and keys", dialled)
	}
	if origin.String() != dialled.String() && !spec.IsLoopback(dialled.Hostname()) {
		return fmt.Errorf("%s calls itself %s; sign in there, if that is the server that you mean", dialled, origin)
	}
	h.identity.Origin, h.identity.Domain, h.identity.Keys = server.Origin, server.Domain, server.Keys
	return h.learn(server.Succession)
}

// parseServerURL keeps the origin of a URL as people paste it. A bare host is
// HTTPS, unless it is this machine.
func parseServerURL(text string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	parsed, err := url.Parse(text)
	// Without a scheme, the parser lets a host have colons in it.
	if err != nil || parsed.Hostname() == "" || parsed.User != nil || strings.Contains(parsed.Hostname(), ":") && parsed.Host[0] != '[' {
		return nil, errors.New("the server's URL must look like https://chat.example.com")
	}
	origin := &url.URL{Scheme: parsed.Scheme, Host: strings.ToLower(parsed.Host)}
	switch loopback := spec.IsLoopback(origin.Hostname()); {
	case loopback && (origin.Scheme == "" || origin.Scheme == "http"):
		origin.Scheme, origin.Host = "http", strings.TrimSuffix(origin.Host, ":80")
	case origin.Scheme == "" || origin.Scheme == "https":
		origin.Scheme, origin.Host = "https", strings.TrimSuffix(origin.Host, ":443")
	default:
		return nil, fmt.Errorf("%s is not encrypted; use https://, since plain http is only for this machine", origin)
	}
	return origin, nil
}
