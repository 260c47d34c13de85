package restricted_test

import (
	"bytes"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hpke"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/probe"
	"parley/sytest/rig"
)

// bringIn has the host's alice invite someone from another domain, who accepts.
func bringIn(t *testing.T, host, home *rig.Domain, room spec.RoomID, person string) {
	t.Helper()
	host.MustAdmitByCLI(t, "alice", room, home.Server, person)
	awaitCopy(t, host, home, room, person)
}

// awaitCopy waits until someone's home has all that the room's host has.
func awaitCopy(t *testing.T, host, home *rig.Domain, room spec.RoomID, person string) {
	t.Helper()
	owner, guest := host.MustAdmin(t), home.MustClient(t, person)
	rig.Eventually(t, home.Name+" has caught up", func() bool {
		copied, err := sdk.Call(t.Context(), guest, spec.GetRoom, &spec.InRoom{Room: room})
		return err == nil && copied.Membership == spec.Joined && copied.LastSeq == rig.MustCall(t, owner, spec.GetRoom, &spec.InRoom{Room: room}).LastSeq
	})
}

// keysAt returns the IDs of a room's keys that a domain's enclave can use.
func keysAt(t *testing.T, d *rig.Domain, room spec.RoomID) (ids []spec.RoomKeyID) {
	t.Helper()
	db := d.MustOpenDatabase(t)
	defer db.Close()
	rows, err := db.QueryContext(t.Context(), `SELECT k.id FROM room_keys k JOIN rooms r ON r.number = k.room WHERE r.id = $1 AND k.enclave <> ''`, room)
	require.NoError(t, err)
	defer rows.Close()
	for rows.Next() {
		ids = append(ids, "")
		require.NoError(t, rows.Scan(&ids[len(ids)-1]))
	}
	require.NoError(t, rows.Err())
	return ids
}

func TestAcrossDomains(t *testing.T) {
	t.Parallel()
	options := rig.Mixed(3)
	for i := range options {
		options[i].People = []string{"alice", "bob", "legal"}
	}
	domains := rig.MustFederate(t, options...)
	for _, order := range [][3]int{{0, 1, 2}, {1, 0, 2}} { // So each database hosts, and each takes a room over.
		host, home, third := domains[order[0]], domains[order[1]], domains[order[2]]
		t.Run("a guest at "+host.Name, func(t *testing.T) { testGuest(t, host, home) })
		t.Run("a transfer from "+host.Name, func(t *testing.T) { testTransfer(t, host, home, third, order[0] == 1) })
	}
	t.Run("a guest's agent", func(t *testing.T) { testAgent(t, domains[1], domains[2]) })
	t.Run("a partner that asks for more", func(t *testing.T) { testPartner(t, domains[0]) })
	t.Run("an owner that is lost", func(t *testing.T) { testLostOwner(t, domains[2], domains[1]) })
}

func testGuest(t *testing.T, host, home *rig.Domain) {
	var traffic rig.Recording
	for _, d := range []*rig.Domain{host, home} {
		d.Inbound.Set(traffic.Keep)
		defer d.Inbound.Heal()
	}
	word, twin := canaries()
	alice := deviceOf(t, host.MustAdmin(t))
	room := createRoom(t, spec.Shared, alice.Client)
	before := alice.speak(room, "before the guest")
	bringIn(t, host, home, room, "bob")
	host.MustCLI(t, "alice", "send", string(room), "welcome "+word)
	file := rig.MustList[line](t, home.Server, "bob", "file", "send", string(room), writeFile(t, "terms.txt", []byte("terms "+word)), "--text", "thanks "+word)[0].ArtifactID
	awaitSaid(t, host.Server, "alice", room, "thanks "+word)
	if got := host.MustCLI(t, "alice", "file", "get", file, "--out", "-"); got != "terms "+word {
		t.Errorf("the guest's file has %q", got)
	}
	awaitCopy(t, host, home, room, "bob")
	mustRead(t, home.Server, "bob", room, "welcome "+word, "thanks "+word)

	reader := deviceOf(t, home.MustEnrol(t, "bob"))
	held := alice.current(room)
	if reader.gets(room, before) || !reader.gets(room, held) {
		t.Error("the guest's keys are not those of his stay")
	}
	if released := rig.MustAudit(t, alice.Client, "key.release")[0]; !released.Allowed || released.Details["member"] != string(reader.address) {
		t.Errorf("the owner's latest release is %+v", released)
	}
	if asked := rig.MustAudit(t, home.MustAdmin(t), "key.request")[0]; asked.Harness != reader.Identity().Harness {
		t.Errorf("the home's latest request is %+v", asked)
	}
	_, err := deviceOf(t, home.MustAdmin(t)).keys(room, held.ID)
	rig.MustBeRefused(t, "the guest's administrator", err, spec.NotFound, "no such room")

	// The owner has never seen this device send, and hears of its end from its home.
	// Until it does, that home forwards nothing under the key.
	bob := deviceOf(t, home.MustClient(t, "bob"))
	host.Inbound.Cut()
	rig.MustCall(t, bob.Client, spec.RevokeHarness, &spec.ByID{ID: string(reader.Identity().Harness)})
	rig.MustBeRefused(t, "a send from the revoked device's home", bob.say(room, held, "too late"), spec.StaleEpoch, "has been revoked")
	host.Inbound.Set(traffic.Keep)
	rig.Eventually(t, "the key is retired", func() bool { return alice.current(room).ID != held.ID })
	rig.MustBeRefused(t, "a key that a revoked device held", alice.say(room, held, "too late"), spec.StaleEpoch, "current key")
	rig.Eventually(t, "bob's other device has sent again", func() bool { // If the first try was only queued, it is refused as stale.
		home.MustCLI(t, "bob", "send", string(room), "under the next key", "--key", "once")
		return slices.Contains(said(t, host.Server, "alice", room), "under the next key")
	})
	awaitCopy(t, host, home, room, "bob")

	plain := rig.MustCreateRoom(t, "managed"+spec.RandomName(), alice.Client)
	bringIn(t, host, home, plain, "bob")
	host.MustCLI(t, "alice", "send", string(plain), twin)
	awaitCopy(t, host, home, plain, "bob")
	crossed := traffic.Bytes()
	for _, d := range []*rig.Domain{host, home} {
		if places := probe.Find(t, d.Server, word, crossed); len(places) > 0 {
			t.Errorf("the canary is in the %v of %s", places, d.Name)
		}
		if places := probe.Find(t, d.Server, twin, crossed); !slices.Equal(places, []string{probe.Opened, probe.Traffic}) {
			t.Errorf("at %s, the probe finds a managed room's canary in %v", d.Name, places)
		}
	}

	// With the host away, a new device is held. The home's own hold needs nothing of the host, and outlasts its deletion.
	latest := alice.current(room)
	rig.Eventually(t, "the home's enclave has the keys", func() bool { return slices.Contains(keysAt(t, home, room), latest.ID) })
	if slices.Contains(keysAt(t, home, room), before.ID) {
		t.Error("the home's enclave has a key from before its member joined")
	}
	host.Inbound.Cut()
	_, err = deviceOf(t, home.MustEnrol(t, "bob").With(sdk.Options{RetryFor: sdk.NoRetry})).keys(room, held.ID)
	rig.MustBeRefused(t, "a key while the owner is away", err, spec.Unavailable, "keys come from "+host.Name)
	home.MustCLI(t, "legal", "legal", "hold", "place", "--matter", "deal", "--room", string(room))
	host.Inbound.Heal()
	host.MustCLI(t, "alice", "room", "delete", string(room), "--yes")
	rig.Eventually(t, "the copy is deleted", func() bool {
		_, err := sdk.Call(t.Context(), home.MustClient(t, "bob"), spec.GetRoom, &spec.InRoom{Room: room})
		return spec.CodeOf(err) == spec.NotFound
	})
	host.Inbound.Cut()
	exported := rig.MustUnzip(t, home.MustExport(t, "deal", "jsonl"))
	for text, want := range map[string]bool{"welcome " + word: true, "terms " + word: true, "under the next key": true, "before the guest": false} {
		if strings.Contains(exported, text) != want {
			t.Errorf("%q is in the home's export: %t", text, !want)
		}
	}
}

func testAgent(t *testing.T, host, home *rig.Domain) {
	room, lobby := createRoom(t, spec.FromJoin, host.MustAdmin(t)), rig.MustCreateRoom(t, "lobby", home.MustAdmin(t))
	bringIn(t, host, home, room, "alice")
	supervisor := startEcho(t, home.Server)
	for _, allowed := range []spec.RoomID{room, lobby} {
		home.MustCLI(t, "alice", "agent", "allow", "echo", "--room", string(allowed))
	}
	agent := "@alice/echo@" + home.Name
	rig.Eventually(t, "the agent has joined", func() bool {
		return strings.Contains(host.MustCLI(t, "alice", "room", "members", string(room)), agent[1:])
	})

	host.Inbound.Set(func(packet rig.Packet) rig.Fate {
		if packet.Operation == spec.ReleaseToGuest.Name {
			return rig.Lose
		}
		return rig.Deliver
	})
	host.MustCLI(t, "alice", "send", string(room), agent+" repeat restricted")
	rig.Eventually(t, "the room is set aside", func() bool { return strings.Contains(supervisor.Log(), "a room waits for its keys") })
	home.MustCLI(t, "alice", "send", string(lobby), "@alice/echo repeat meanwhile")
	awaitSaid(t, home.Server, "alice", lobby, "heard meanwhile")
	host.Inbound.Heal()
	awaitSaid(t, host.Server, "alice", room, "heard restricted")
}

func testTransfer(t *testing.T, from, to, third *rig.Domain, history bool) {
	alice := deviceOf(t, from.MustAdmin(t))
	room := createRoom(t, spec.Shared, alice.Client)
	private := alice.speak(room, "before any guest")
	bringIn(t, from, third, room, "bob")
	alice.speak(room, "with the third domain")
	bringIn(t, from, to, room, "alice")
	seen := alice.speak(room, "with the target")

	transfer := []string{"room", "transfer", string(room), "--to", to.Name}
	if history {
		transfer = append(transfer, "--history")
	}
	from.MustCLI(t, "alice", transfer...)
	rig.Eventually(t, "the offer has arrived", func() bool { return len(rig.MustCall(t, to.MustAdmin(t), spec.ListTransfers, nil).Rooms) > 0 })
	to.MustCLI(t, "alice", "room", "accept-transfer", string(room))
	if keys := keysAt(t, to, room); !slices.Contains(keys, seen.ID) || slices.Contains(keys, private.ID) != history {
		t.Errorf("the target's enclave has %v; the history was released: %t", keys, history)
	}

	heir := deviceOf(t, to.MustAdmin(t))
	rig.MustBeRefused(t, "the old owner's key", heir.say(room, seen, "too late"), spec.StaleEpoch, "current key")
	if next := heir.speak(room, "after the move"); next.Epoch <= seen.Epoch {
		t.Errorf("epoch %d follows %d", next.Epoch, seen.Epoch)
	}
	awaitCopy(t, to, from, room, "alice")
	from.MustCLI(t, "alice", "send", string(room), "now a guest")
	awaitSaid(t, to.Server, "alice", room, "now a guest")
	awaitCopy(t, to, from, room, "alice")
	awaitCopy(t, to, third, room, "bob")

	all := []string{"before any guest", "with the third domain", "with the target", "after the move", "now a guest"}
	mustRead(t, from.Server, from.MustProfile(t, "alice", from.URL), room, all...)
	mustRead(t, third.Server, third.MustProfile(t, "bob", third.URL), room, all[1:]...)
	if !history {
		all = all[2:]
	}
	mustRead(t, to.Server, to.MustProfile(t, "alice", to.URL), room, all...)
}

func testLostOwner(t *testing.T, lost, heir *rig.Domain) {
	alice := deviceOf(t, lost.MustAdmin(t))
	recovered, closed := createRoom(t, spec.FromJoin, alice.Client), createRoom(t, spec.FromJoin, alice.Client)
	for _, room := range []spec.RoomID{recovered, closed} {
		bringIn(t, lost, heir, room, "bob")
		if room == recovered {
			lost.MustCLI(t, "alice", "room", "heir", string(room), "bob@"+heir.Name)
		}
		key := alice.speak(room, "last words")
		awaitCopy(t, lost, heir, room, "bob")
		rig.Eventually(t, "the heir's enclave has the key", func() bool { return slices.Contains(keysAt(t, heir, room), key.ID) })
	}
	lost.Kill()
	heir.MustCLI(t, "alice", "peer", "suspend", lost.Name)

	heir.MustCLI(t, "bob", "room", "recover", string(recovered))
	heir.MustCLI(t, "bob", "send", string(recovered), "carrying on")
	successor := rig.MustList[line](t, heir.Server, "bob", "room", "succeed", string(closed))[0].RoomID
	if successor == closed || spec.ClassOf(successor) != spec.Restricted {
		t.Errorf("the successor is %s", successor)
	}
	fresh := heir.MustProfile(t, "bob", heir.URL)
	mustRead(t, heir.Server, fresh, recovered, "last words", "carrying on")
	mustRead(t, heir.Server, fresh, closed, "last words")
}

// The test plays a partner with one guest in one room.
func testPartner(t *testing.T, host *rig.Domain) {
	partner := rig.MustPartner(t, "partner.test")
	partner.MustLink(t, host.Server)
	alice := deviceOf(t, host.MustAdmin(t))
	room := createRoom(t, spec.Shared, alice.Client)
	private, err := hpke.DHKEM(ecdh.X25519()).GenerateKey()
	require.NoError(t, err)
	forEnclave := func(keys ...roomKey) ([]roomKey, error) {
		request := &spec.EnclaveKeyRequest{Room: room, WrappingKey: private.PublicKey().Bytes()}
		for _, key := range keys {
			request.Keys = append(request.Keys, key.ID)
		}
		answer, err := rig.CallAs(t.Context(), partner, spec.ReleaseToEnclave, request)
		return unwrap(t, private, room, answer), err
	}
	before := alice.speak(room, "before the guest")
	_, err = forEnclave(before)
	rig.MustBeRefused(t, "a partner with no member", err, spec.NotFound, "no such room")
	_, err = rig.CallAs(t.Context(), partner, spec.RetireKey, &spec.KeyRetirement{Room: room})
	rig.MustBeRefused(t, "a retirement by a partner with no member", err, spec.NotFound, "no such room")

	const eve = spec.Address("eve@partner.test")
	joinAs(t, host, partner, room, eve)
	during := alice.speak(room, "with the guest")
	if got, err := forEnclave(before, during); len(got) != 1 || !bytes.Equal(got[0].secret, during.secret) {
		t.Errorf("the partner's enclave got %v (%v), want the key of its member's stay", got, err)
	}

	harness := host.MustEnrol(t, "bob") // Any P-256 key will do.
	forDevice := func(member spec.Address, signer []byte, from spec.RoomKeyID) (spec.RoomKeys, error) {
		request, _ := device{harness, t, member}.request(room, from)
		return rig.CallAs(t.Context(), partner, spec.ReleaseToGuest, &spec.GuestKeyRequest{Room: room, Harness: spec.CLI, Device: spec.DeviceClaim{
			Member: member, Person: approver, Request: request, Enrolment: approval(signer, "partner.test", "harness.enrol", harness),
		}})
	}
	_, err = forDevice(alice.address, partner.ApprovalKey, during.ID)
	rig.MustBeRefused(t, "a request for someone of another home", err, spec.ForgedSender, "cannot ask")
	_, err = forDevice("mallory@partner.test", partner.ApprovalKey, during.ID)
	rig.MustBeRefused(t, "a request for someone who is not in the room", err, spec.NotFound, "no such room")
	_, err = forDevice(eve, partner.ReceiptKey, during.ID)
	rig.MustBeRefused(t, "a device that the home's approval key does not vouch for", err, spec.Forbidden, "approval key")
	for key, want := range map[spec.RoomKeyID]int{before.ID: 0, during.ID: 1} {
		if got, err := forDevice(eve, partner.ApprovalKey, key); len(got.Keys) != want || err != nil {
			t.Errorf("the guest's device got %d keys (%v), want %d", len(got.Keys), err, want)
		}
	}

	host.MustCLI(t, "alice", "room", "remove", string(room), string(eve))
	after := alice.speak(room, "after the guest")
	_, err = forDevice(eve, partner.ApprovalKey, during.ID)
	rig.MustBeRefused(t, "a guest who was removed", err, spec.NotFound, "no such room")
	if got, err := forEnclave(after); len(got) > 0 || err != nil {
		t.Errorf("the partner's enclave got a key from after its member's removal (%v)", err)
	}
}

// joinAs has alice invite someone of a played partner, and the partner forward their acceptance.
func joinAs(t *testing.T, host *rig.Domain, partner *rig.Partner, room spec.RoomID, guest spec.Address) {
	t.Helper()
	partner.Handle(spec.Enquire.Name, func(w http.ResponseWriter, request spec.PartnerHead, _ []byte) {
		partner.Answer(w, request, spec.Empty{})
	})
	host.MustCLI(t, "alice", "room", "add", string(room), string(guest))
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	join, err := sdk.NewSubmission(spec.MemberJoin, spec.Refs{}, nil).SignedFor(room, host.Name, key)
	require.NoError(t, err)
	answer, err := rig.CallAs(t.Context(), partner, spec.ForwardSends, &spec.Forward{Sends: []spec.ForwardedSend{{
		Room: room, From: spec.Assertion{Label: spec.Label{Address: guest, Name: "Eve"}, Subject: spec.RandomName(), Harness: spec.CLI}, Submission: join, Payload: join.Payload(),
	}}})
	if require.NoError(t, err); answer.Results[0].Error != nil {
		t.Fatal(answer.Results[0].Error)
	}
}
