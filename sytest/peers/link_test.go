package peers_test

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func export(t *testing.T, s *rig.Server) (path, fingerprint string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "domain.peer")
	var file spec.PeerFile
	require.NoError(t, json.Unmarshal([]byte(s.MustCLI(t, "alice", "peer", "export", "--out", path, "--json")), &file))
	return path, file.Fingerprint
}

func TestTwoDemosLinkWithTwoCommandsEach(t *testing.T) {
	t.Parallel()
	a, b := rig.MustNew(t, rig.Options{Domain: "a.test"}), rig.MustNew(t, rig.Options{Domain: "b.test", Database: rig.Postgres})
	for _, s := range []*rig.Server{a, b} {
		s.Address = "127.0.0.1:0"
		s.MustRestart(t)
	}
	fileA, printA := export(t, a)
	fileB, printB := export(t, b)
	if _, again := export(t, a); again != printA || printA == printB {
		t.Errorf("a has the fingerprints %s and %s, and b has %s", printA, again, printB)
	}
	rig.MustExit(t, a.CLI(t, "alice", "peer", "add", fileB), 2, "--fingerprint is missing")
	rig.MustExit(t, a.CLI(t, "alice", "peer", "add", fileA, "--fingerprint", printA), 1, "which is this domain")
	rig.MustExit(t, a.CLI(t, "bob", "peer", "add", fileB, "--fingerprint", printB), 1, "(forbidden)")
	rig.MustExit(t, a.CLI(t, "alice", "peer", "add", filepath.Join(a.Profile("alice"), sdk.ProfileFile), "--fingerprint", printB), 1, "not a whole peer file")
	a.MustCLI(t, "alice", "peer", "add", fileB, "--fingerprint", printB)
	rig.MustExit(t, a.CLI(t, "alice", "peer", "test", "b.test"), 1, "its administrator must add your peer file")

	text, err := os.ReadFile(fileA)
	require.NoError(t, err)
	mailed, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("Here it is.\r\n> " + strings.ReplaceAll(string(text), "\n", "\r\n> "))
	b.MustCLI(t, "alice", "peer", "add", writeFile(t, t.TempDir(), "mail.txt", mailed), "--class", "c1", "--reproof",
		"--fingerprint", strings.ToUpper(strings.ReplaceAll(printA, "-", " ")))
	rig.MustExit(t, a.CLI(t, "alice", "peer", "test", "B.test", "--json"), 0, `"partner_classes":["c1"]`)

	for _, s := range []*rig.Server{a, b} {
		s.Kill()
		s.MustRestart(t)
		a.MustCLI(t, "alice", "peer", "test", "b.test")
	}
	rig.MustExit(t, b.CLI(t, "alice", "peer", "list", "--json"), 0, `"reproof":true`)
	rig.MustExit(t, b.CLI(t, "alice", "peer", "suspend", "a.test"), 0, "suspended")
	rig.MustExit(t, b.CLI(t, "alice", "peer", "suspend", "a.test"), 0, "Nothing to do")
	rig.MustExit(t, b.CLI(t, "alice", "peer", "retry", "a.test"), 1, "(peer_suspended)")
	rig.MustExit(t, a.CLI(t, "alice", "peer", "test", "b.test"), 1, "at b.test, the link with a.test is suspended")
	b.MustCLI(t, "alice", "peer", "resume", "a.test")
	b.MustCLI(t, "alice", "peer", "retry", "a.test")
	rig.MustExit(t, a.CLI(t, "alice", "peer", "rotate-key", "--overlap", "soon"), 2, "such as 30m")
	rig.MustExit(t, a.CLI(t, "alice", "peer", "rotate-key", "--overlap", "0s"), 0, "New fingerprint")
	b.MustCLI(t, "alice", "peer", "test", "a.test")
	a.MustCLI(t, "alice", "peer", "remove", "b.test")
	rig.MustExit(t, b.CLI(t, "alice", "peer", "test", "a.test"), 1, "at a.test, the link with b.test was removed")
	rig.MustExit(t, a.CLI(t, "alice", "peer", "show", "c.test"), 1, "(unknown_peer)")
}

func TestALinkSaysNothingOfAThirdDomain(t *testing.T) {
	t.Parallel()
	domains := rig.MustStartDomains(t, rig.Mixed(3)...)
	a, b, c := domains[0], domains[1], domains[2]
	rig.MustLink(t, a, b)
	rig.MustLink(t, b, c)
	require.NoError(t, testLink(t, a.MustAdmin(t), b.Name))
	require.NoError(t, testLink(t, c.MustAdmin(t), b.Name))

	partners := rig.MustCall(t, a.MustClient(t, "bob"), spec.ListPartners, nil).Partners
	receiptKey := func(keys spec.Keyring) spec.PublicKey {
		return keys[slices.IndexFunc(keys, func(key spec.PublicKey) bool { return key.Purpose == spec.ReceiptKey })]
	}
	if len(partners) != 1 || partners[0].Domain != b.Name || !reflect.DeepEqual(receiptKey(partners[0].Keys), receiptKey(b.MustAdmin(t).Identity().Keys)) {
		t.Errorf("a member of a is told of %+v", partners)
	}
	file := rig.MustCall(t, c.MustAdmin(t), spec.ExportPeerFile, nil)
	require.NoError(t, add(t, a.MustAdmin(t), spec.NewPeer{File: file.File, Fingerprint: file.Fingerprint}))
	mustFail(t, "a calls c", testLink(t, a.MustAdmin(t), c.Name), "c.test has no link with a.test")

	a.Inbound.Cut()
	mustFail(t, "a is cut off", testLink(t, a.MustAdmin(t), b.Name), "outbound: ; inbound: no answer from a.test")
	require.NoError(t, testLink(t, c.MustAdmin(t), b.Name))
	a.Inbound.Heal()
	b.Inbound.Set(func(rig.Packet) rig.Fate { return rig.Duplicate })
	mustFail(t, "the answer is to a copy", testLink(t, a.MustAdmin(t), b.Name), "b.test did not take the request: b.test has had this request before")
}

func TestAddingAPeer(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		h := startHost(t, db)
		t.Run("a bad file or fingerprint adds nothing", func(t *testing.T) { badFilesAddNothing(t, h) })
		t.Run("only suspending needs no passkey", func(t *testing.T) { onlySuspendingNeedsNoPasskey(t, h) })
		t.Run("renewing widens nothing", func(t *testing.T) { renewingWidensNothing(t, h) })
		t.Run("a link expires", func(t *testing.T) { aLinkExpires(t, h) })
	})
}

func badFilesAddNothing(t *testing.T, h host) {
	p := rig.MustPartner(t, "new.test")
	honest := p.Card
	for cause, spoil := range map[string]func(*spec.PeerCard){
		"which is this domain":     func(c *spec.PeerCard) { c.Domain = "host.test" },
		"is a real domain":         func(c *spec.PeerCard) { c.Demo, c.Endpoint = false, strings.Replace(c.Endpoint, "http", "https", 1) },
		"the file expired on":      func(c *spec.PeerCard) { c.ExpiresAt = c.IssuedAt.Add(time.Minute) },
		"pass on no trust":         func(c *spec.PeerCard) { c.NonTransitive = false },
		"damaged or altered":       func(c *spec.PeerCard) { _, c.FederationKey = rig.NewSigningKey() },
		"have this fingerprint":    func(c *spec.PeerCard) { c.Keys = rig.MustPartner(t, "other.test").Card.Keys },
		"classes cannot be agreed": func(c *spec.PeerCard) { c.Classes = []spec.Class{spec.Managed} },
	} {
		card := honest
		spoil(&card)
		err := add(t, h.admin, spec.NewPeer{File: card.File(p.FederationKey), Fingerprint: honest.Fingerprint(), Classes: []spec.Class{spec.Managed, spec.Sealed}})
		if mustFail(t, cause, err, cause); err != nil && strings.Contains(err.Error(), card.Fingerprint()) {
			t.Errorf("%q gives the fingerprint away", err)
		}
	}
	if peers := rig.MustCall(t, h.admin, spec.ListPeers, nil).Peers; len(peers) != 0 {
		t.Errorf("these were added: %+v", peers)
	}
	require.NoError(t, add(t, h.admin, p.NewPeer()))
}

func onlySuspendingNeedsNoPasskey(t *testing.T, h host) {
	p, unattended := h.link(t), h.MustEnrol(t, "alice").With(sdk.Options{})
	rig.MustBeRefused(t, "add", add(t, unattended, rig.MustPartner(t, "unapproved.test").NewPeer()), spec.ApprovalPending, "whose fingerprint is")
	rig.MustCall(t, unattended, spec.SuspendPeer, of(p))
	for _, endpoint := range []spec.Endpoint[spec.OfPeer, spec.Peer]{spec.ResumePeer, spec.RemovePeer} {
		_, err := sdk.Call(t.Context(), unattended, endpoint, of(p))
		rig.MustBeRefused(t, endpoint.ID, err, spec.ApprovalPending, p.Card.Domain)
	}
	rig.MustBeRefused(t, "a call", ping(t, p), spec.PeerSuspended, "suspended")
	rig.MustCall(t, h.admin, spec.ResumePeer, of(p))
	require.NoError(t, ping(t, p))
	rig.MustCall(t, h.admin, spec.RemovePeer, of(p))
	_, err := sdk.Call(t.Context(), h.admin, spec.ResumePeer, of(p))
	rig.MustBeRefused(t, "resuming a removed link", err, spec.PeerRemoved, "add its peer file")
	for _, action := range []string{"peer.add", "peer.suspend", "peer.resume", "peer.remove"} {
		if record := rig.MustAudit(t, h.admin, action)[0]; record.Resource != p.Card.Domain || record.Details["fingerprint"] != p.Card.Fingerprint() {
			t.Errorf("the last %s is %+v", action, record)
		}
	}
	require.NoError(t, add(t, h.admin, p.NewPeer()))
	require.NoError(t, ping(t, p))
}

func renewingWidensNothing(t *testing.T, h host) {
	p := h.link(t)
	first := p.NewPeer()
	first.Classes, first.Reproof = []spec.Class{spec.Sealed}, new(true)
	require.NoError(t, add(t, h.admin, first))
	rig.MustCall(t, h.admin, spec.SuspendPeer, of(p))

	rekeyed := rig.MustPartner(t, p.Card.Domain)
	rekeyed.MustLink(t, h.Server)
	want := spec.Partner{Domain: p.Card.Domain, State: spec.PeerStateSuspended, Classes: first.Classes, Reproof: true, Keys: slices.Concat(p.Card.Keys, rekeyed.Card.Keys)}
	if got := h.show(t, p); !reflect.DeepEqual(got.Partner, want) || got.Fingerprint != rekeyed.Card.Fingerprint() {
		t.Errorf("got %+v, want %+v", got, want)
	}
	rig.MustCall(t, h.admin, spec.ResumePeer, of(p))
	require.NoError(t, ping(t, rekeyed))
	rig.MustBeRefused(t, "the old key", ping(t, p), spec.BadSignature, "on file")
	rig.MustBeRefused(t, "the old file", add(t, h.admin, first), spec.Conflict, "has replaced the key")
}

func aLinkExpires(t *testing.T, h host) {
	p := h.link(t)
	expireIn := func(left time.Duration) error {
		p.Card.ExpiresAt = time.Now().Add(left)
		return add(t, h.admin, p.NewPeer())
	}
	if warnings := h.show(t, p).Warnings; len(warnings) != 0 {
		t.Errorf("a new link has the warnings %q", warnings)
	}
	require.NoError(t, expireIn(10*24*time.Hour))
	rig.MustExit(t, h.CLI(t, "alice", "peer", "list"), 0, "Its peer file expires on")
	for left := 200 * time.Millisecond; expireIn(left) != nil; left *= 2 { // On a slow machine, the file expires on its way.
		if left > time.Minute {
			t.Fatal("no file that soon expires was taken")
		}
	}
	rig.Eventually(t, "the link has expired", func() bool { return h.show(t, p).State == spec.PeerStateExpired })
	rig.MustBeRefused(t, "its call", ping(t, p), spec.PeerSuspended, "has expired")
	mustFail(t, "a call to it", testLink(t, h.admin, p.Card.Domain), "has expired")
	require.NoError(t, expireIn(time.Hour))
	require.NoError(t, ping(t, p))
}
