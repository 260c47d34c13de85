package peers_test

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// request is a call that a test may spoil, before or after it is signed.
type request struct {
	head spec.PartnerHead
	body []byte
	from *rig.Partner
}

func newCallBack(p *rig.Partner) *request {
	return (&request{p.Head(spec.PingPartner.Name), spec.MustEncode(spec.Ping{CallBack: true}), p}).sign()
}

func (r *request) sign() *request {
	r.head = r.head.Sign(r.body, r.from.FederationKey)
	return r
}

func (r *request) send(t *testing.T) rig.PartnerAnswer {
	t.Helper()
	answer, err := r.from.Send(t.Context(), r.head, r.body)
	require.NoError(t, err)
	return answer
}

// countCallBacks shows which of a partner's requests were carried out.
func countCallBacks(p *rig.Partner) *atomic.Int64 {
	var count atomic.Int64
	p.Handle(spec.PingPartner.Name, func(w http.ResponseWriter, request spec.PartnerHead, _ []byte) {
		count.Add(1)
		p.Answer(w, request, spec.Pong{})
	})
	return &count
}

var badRequests = []struct {
	name   string
	code   spec.Code
	signed bool
	spoil  func(*request)
}{
	{"an unknown peer", spec.UnknownPeer, false, func(r *request) { r.head.From = "stranger.test"; r.sign() }},
	{"no signature", spec.BadSignature, false, func(r *request) { r.head.Signatures = nil }},
	{"a key of another purpose", spec.BadSignature, false, func(r *request) { r.head = r.head.Sign(r.body, r.from.ReceiptKey) }},
	{"another body", spec.BadSignature, false, func(r *request) { r.body = []byte(`{"call_back":true} `) }},
	{"another operation", spec.BadSignature, false, func(r *request) { r.head.Operation = spec.RotatePartnerKey.Name }},
	{"another nonce", spec.BadSignature, false, func(r *request) { r.head.Nonce = spec.RandomName() }},
	{"an answer as a request", spec.BadSignature, false, func(r *request) { r.head.Status = http.StatusOK; r.sign() }},
	{"another audience", spec.BadSignature, true, func(r *request) { r.head.To = "elsewhere.test"; r.sign() }},
	{"an old time", spec.Replayed, true, func(r *request) { r.head.TimeMS -= time.Hour.Milliseconds(); r.sign() }},
	{"a time to come", spec.Replayed, true, func(r *request) { r.head.TimeMS += time.Hour.Milliseconds(); r.sign() }},
	{"an unknown operation", spec.UnsupportedVersion, true, func(r *request) { r.head.Operation = "peer.dance"; r.sign() }},
	{"a repeated key", spec.MalformedJSON, true, func(r *request) { r.body = []byte(`{"call_back":true,"call_back":true}`); r.sign() }},
	{"an oversized body", spec.TooLarge, true, func(r *request) {
		r.body = pad(r.body, spec.MaxPartnerBytes+1)
		r.sign().body = nil // It is refused on its head, which races with an upload.
	}},
}

func pad(body []byte, size int) []byte {
	return append(body, bytes.Repeat([]byte(" "), size-len(body))...)
}

func TestBadRequestsAreRefusedAndAudited(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		h := startHost(t, db)
		p := h.link(t)
		carriedOut := countCallBacks(p)
		mustRefuse := func(name string, r *request, code spec.Code, signed bool) {
			t.Helper()
			audited, before := len(rig.MustAudit(t, h.admin, "partner.call")), carriedOut.Load()
			answer := r.send(t)
			if spec.CodeOf(answer.Refusal) != code || answer.Signed != signed || carriedOut.Load() != before {
				t.Errorf("%s: got %s, signed %v, and %d call backs", name, answer.Body, answer.Signed, carriedOut.Load()-before)
			}
			if denials := rig.MustAudit(t, h.admin, "partner.call"); len(denials) != audited+1 || denials[0].Allowed || denials[0].Details["code"] != string(code) {
				t.Errorf("%s: the audit log has %+v", name, denials[:len(denials)-audited])
			}
		}
		for _, bad := range badRequests {
			r := newCallBack(p)
			bad.spoil(r)
			mustRefuse(bad.name, r, bad.code, bad.signed)
		}
		forged := newCallBack(p)
		forged.head.From = h.link(t).Card.Domain
		mustRefuse("one peer in another's name", forged.sign(), spec.BadSignature, false)

		good := newCallBack(p)
		good.body = pad(good.body, spec.MaxPartnerBytes)
		if answer := good.sign().send(t); answer.Refusal != nil || !answer.Signed || carriedOut.Load() != 1 {
			t.Fatalf("the largest good request got %s, signed %v", answer.Body, answer.Signed)
		}
		once := newCallBack(p)
		require.NoError(t, once.send(t).Refusal)
		mustRefuse("a replay", once, spec.Replayed, true)
		h.Kill()
		h.MustRestart(t)
		p.HTTP = &http.Client{Transport: new(http.Transport)} // The kept connections are dead.
		mustRefuse("a replay after a kill", once, spec.Replayed, true)
		rig.MustCall(t, h.admin, spec.SuspendPeer, of(p))
		mustRefuse("a suspended peer", newCallBack(p), spec.PeerSuspended, true)
		rig.MustCall(t, h.admin, spec.RemovePeer, of(p))
		mustRefuse("a removed peer", newCallBack(p), spec.PeerRemoved, true)
	})
}

func TestTheCoreTakesNothingOnAGatewaysWord(t *testing.T) {
	t.Parallel()
	h := startHost(t, rig.SQLite)
	p := h.link(t)
	carriedOut := countCallBacks(p)
	gateway, _ := rig.MustWorkload(t, h.admin, spec.RolePartnerGateway, sdk.Options{})
	scanner, _ := rig.MustWorkload(t, h.admin, spec.RoleScanner, sdk.Options{})
	passOn := func(as *sdk.Client, r *request) error {
		answer, err := as.Stream(t.Context(), http.MethodPost, spec.PassOnPath+r.head.Operation, r.head.Header(), bytes.NewReader(r.body))
		if err == nil {
			err = answer.Body.Close()
		}
		return err
	}
	for _, bad := range badRequests {
		r := newCallBack(p)
		if bad.spoil(r); !bad.signed {
			rig.MustBeRefused(t, bad.name, passOn(gateway, r), bad.code, "")
		}
	}
	rig.MustBeRefused(t, "another role", passOn(scanner, newCallBack(p)), spec.Forbidden, "partner-gateway")
	rig.MustBeRefused(t, "an administrator", passOn(h.admin, newCallBack(p)), spec.Unauthenticated, "no workload's")
	if require.NoError(t, passOn(gateway, newCallBack(p))); carriedOut.Load() != 1 {
		t.Errorf("%d requests were carried out, and one was good", carriedOut.Load())
	}
}

func TestOnlyASignedAnswerToThisRequestCounts(t *testing.T) {
	t.Parallel()
	h := startHost(t, rig.SQLite)
	p := h.link(t)
	pong := spec.MustEncode(spec.Pong{CallBack: spec.PeerLeg{OK: true}})
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	answer := func(spoil func(*request)) rig.PartnerHandler {
		return func(w http.ResponseWriter, asked spec.PartnerHead, _ []byte) {
			r := (&request{asked.Answer(p.Card.Domain, http.StatusOK, time.Now()), pong, p}).sign()
			spoil(r)
			rig.WriteAnswer(w, r.head, r.body)
		}
	}
	for cause, handler := range map[string]rig.PartnerHandler{
		"the status 200 came back, unsigned": func(w http.ResponseWriter, _ spec.PartnerHead, _ []byte) { _, _ = w.Write(pong) },
		"the status 307 came back": func(w http.ResponseWriter, _ spec.PartnerHead, _ []byte) {
			w.Header().Set("Location", elsewhere.URL)
			w.WriteHeader(http.StatusTemporaryRedirect)
		},
		"outbound: no [2J way": func(w http.ResponseWriter, asked spec.PartnerHead, _ []byte) {
			p.Answer(w, asked, spec.Errorf(spec.Forbidden, "no\x1b[2J way"))
		},
		"answers another request":        answer(func(r *request) { r.head.Nonce = spec.RandomName(); r.sign() }),
		"not by the key that is on file": answer(func(r *request) { r.head = r.head.Sign(r.body, p.ReceiptKey) }),
		"exchange peer files again":      answer(func(r *request) { r.head.Status = http.StatusForbidden }),
		"the body is not the one":        answer(func(r *request) { r.body = bytes.ToUpper(r.body) }),
		"the body ended after":           answer(func(r *request) { r.body = r.body[1:] }),
		"and the limit is":               answer(func(r *request) { r.body = pad(bytes.Clone(pong), spec.MaxPartnerBytes+1); r.sign() }),
		"that is malformed":              answer(func(r *request) { r.body = []byte("[]"); r.sign() }),
	} {
		p.Handle(spec.PingPartner.Name, handler)
		mustFail(t, cause, testLink(t, h.admin, p.Card.Domain), cause)
	}
	p.Handle(spec.PingPartner.Name, answer(func(*request) {}))
	require.NoError(t, testLink(t, h.admin, p.Card.Domain))
}

func TestStrangersCannotFloodTheAuditLog(t *testing.T) {
	t.Parallel()
	const flood = 500
	h := startHost(t, rig.SQLite)
	p := h.link(t)
	var strangers errgroup.Group
	strangers.SetLimit(50)
	for i := range flood {
		strangers.Go(func() error {
			head := p.Head(spec.PingPartner.Name)
			head.From = fmt.Sprintf("stranger-%d.test", i)
			answer, err := p.Send(t.Context(), head.Sign(nil, p.FederationKey), nil)
			rig.MustBeRefused(t, head.From, answer.Refusal, spec.UnknownPeer, head.From)
			return err
		})
	}
	require.NoError(t, strangers.Wait())
	audited := len(rig.MustAudit(t, h.admin, "partner.call"))
	if audited == 0 || audited > flood/5 {
		t.Errorf("%d refusals made %d records", flood, audited)
	}
	require.NoError(t, ping(t, p))
	rig.MustCall(t, h.admin, spec.SuspendPeer, of(p))
	if ping(t, p) == nil || len(rig.MustAudit(t, h.admin, "partner.call")) != audited+1 {
		t.Error("the flood crowded out the refusal of a known peer")
	}
}

func TestOnePartnerCannotStarveAnother(t *testing.T) {
	t.Parallel()
	h := startHost(t, rig.SQLite)
	greedy, modest := h.link(t), h.link(t)
	largest := make([]byte, spec.MaxPartnerBytes)
	var stalled []net.Conn
	for range 4 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(greedy.Host.Endpoint, "http://"))
		require.NoError(t, err)
		stalled = append(stalled, conn)
		head := greedy.Head(spec.PingPartner.Name).Sign(largest, greedy.FederationKey)
		fmt.Fprintf(conn, "POST %s%s HTTP/1.1\r\nHost: gateway\r\n%s: %s\r\nContent-Length: %d\r\nExpect: 100-continue\r\n\r\n",
			spec.PartnerPath, head.Operation, spec.PartnerHeader, head.Header().Get(spec.PartnerHeader), head.Length)
		if line, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(line, "100 Continue") {
			t.Fatalf("the gateway does not wait for the body: %q, %v", line, err)
		}
	}
	require.NoError(t, ping(t, modest))
	rig.MustBeRefused(t, "one call more", ping(t, greedy), spec.RateLimited, greedy.Card.Domain)
	for _, conn := range stalled {
		conn.Close()
	}
	rig.Eventually(t, "its calls are taken again", func() bool { return ping(t, greedy) == nil })
}
