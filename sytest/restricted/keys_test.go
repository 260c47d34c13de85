package restricted_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// cast is a server and a new device for each of its people.
type cast struct {
	*rig.Server
	alice, bob, carol device
}

func TestKeys(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		s := rig.MustStart(t, rig.Options{Database: db})
		rig.MustSubmit(t, s.MustAdmin(t), rig.MustCreateRoom(t, "ordinary", s.MustAdmin(t)), sdk.Message("No enclave is needed for this."))
		if started := rig.MustCall(t, s.MustAdmin(t), spec.ListWorkloads, nil).Workloads; len(started) > 0 {
			t.Errorf("before any room needed the enclave, the server started %v", started)
		}
		for name, test := range map[string]func(*testing.T, cast){
			"a change of audience ends the key":        testRotation,
			"a newcomer gets no earlier key":           testHistory,
			"only members get keys":                    testOutsiders,
			"only an approved device gets keys":        testDeviceCheck,
			"each release is in both logs":             testAudit,
			"the class cannot be lowered":              testClass,
			"a long history comes in pages of its own": testManyKeys,
		} {
			t.Run(name, func(t *testing.T) {
				test(t, cast{s, deviceOf(t, s.MustEnrol(t, "alice")), deviceOf(t, s.MustEnrol(t, "bob")), deviceOf(t, s.MustEnrol(t, "carol"))})
			})
		}
	})
}

func testRotation(t *testing.T, c cast) {
	room := createRoom(t, spec.FromJoin, c.alice.Client, c.bob.Client)
	lost, unused := deviceOf(t, c.MustEnrol(t, "bob")), c.MustEnrol(t, "bob")
	revoke := func(harness *sdk.Client) {
		rig.MustCall(t, c.bob.Client, spec.RevokeHarness, &spec.ByID{ID: string(harness.Identity().Harness)})
	}
	old := c.alice.speak(room, "first")
	if revoke(unused); c.bob.current(room).ID != old.ID {
		t.Error("the key changed for a device that never held it")
	}
	for _, step := range []struct {
		name string
		do   func()
	}{
		{"a join", func() { change(t, c.alice.Client, room, spec.MemberAdd, c.carol.Client) }},
		{"a removal", func() { change(t, c.alice.Client, room, spec.MemberRemove, c.carol.Client) }},
		{"a revocation", func() { revoke(lost.Client) }},
		{"leaving", func() { rig.MustSubmit(t, c.bob.Client, room, sdk.NewSubmission(spec.MemberLeave, spec.Refs{}, nil)) }},
	} {
		if step.name == "a revocation" && !lost.gets(room, old) {
			t.Fatal("a member's device was not given the key")
		}
		require.NoError(t, c.bob.say(room, old, "before "+step.name))
		step.do()
		rig.MustBeRefused(t, "the old key after "+step.name, c.alice.say(room, old, "too late"), spec.StaleEpoch, "current key")
		next := c.alice.speak(room, "after "+step.name)
		_, content := c.alice.seal(room, next, "later")
		if next.Epoch != old.Epoch+1 || c.alice.opens(old, content) || !c.alice.opens(next, content) {
			t.Errorf("after %s, epoch %d follows %d, or the old key opens what the new one encrypts", step.name, next.Epoch, old.Epoch)
		}
		relabelled := old
		relabelled.Epoch = next.Epoch
		rig.MustBeRefused(t, "the old key under the new epoch", c.alice.say(room, relabelled, "too late"), spec.StaleEpoch, "current key")
		old = next
	}
	_, err := lost.keys(room, "")
	rig.MustBeRefused(t, "a revoked device", err, spec.Revoked, "revoked")
}

func testHistory(t *testing.T, c cast) {
	room := createRoom(t, spec.FromJoin, c.alice.Client)
	before := c.alice.speak(room, "before carol")
	change(t, c.alice.Client, room, spec.MemberAdd, c.carol.Client)
	during := c.alice.speak(room, "with carol")
	change(t, c.alice.Client, room, spec.MemberRemove, c.carol.Client)
	between := c.alice.speak(room, "while she was away")
	change(t, c.alice.Client, room, spec.MemberAdd, c.carol.Client)
	back := c.alice.speak(room, "she is back")
	if c.carol.gets(room, before) || c.carol.gets(room, between) || !c.carol.gets(room, back) {
		t.Error("carol's keys are not those of her stays")
	}
	following, err := c.carol.keys(room, during.ID)
	if len(following) != 2 || following[0].ID != during.ID || following[1].ID != back.ID {
		t.Errorf("from her first stay on, carol got %v (%v), want the keys of her two stays", following, err)
	}

	rig.MustSubmit(t, c.alice.Client, room, sdk.NewSubmission(spec.RoomUpdate, spec.Refs{}, spec.RoomChange{History: spec.Shared}))
	rig.MustBeRefused(t, "a key from before the sharing", c.alice.say(room, back, "for all to come"), spec.StaleEpoch, "current key")
	shared := c.alice.speak(room, "for all to come")
	change(t, c.alice.Client, room, spec.MemberAdd, c.bob.Client)
	if !c.bob.gets(room, shared) || c.bob.gets(room, back) {
		t.Error("bob's keys are not those of the shared history")
	}
	mustRead(t, c.Server, "bob", room, "for all to come")
	mustRead(t, c.Server, "carol", room, "with carol", "she is back", "for all to come")
}

func testOutsiders(t *testing.T, c cast) {
	room, other := createRoom(t, spec.Shared, c.bob.Client), createRoom(t, spec.Shared, c.carol.Client)
	key := c.bob.speak(room, "for members")
	refuse := func(who string, d device, code spec.Code, cause string) {
		t.Helper()
		for _, from := range []spec.RoomKeyID{"", key.ID} {
			_, err := d.keys(room, from)
			rig.MustBeRefused(t, who, err, code, cause)
		}
	}
	refuse("the administrator", c.alice, spec.NotFound, "no such room")
	if c.carol.gets(other, key) {
		t.Error("a key was given by way of another room")
	}
	change(t, c.bob.Client, room, spec.MemberInvite, c.carol.Client)
	refuse("someone who is only invited", c.carol, spec.Forbidden, "room.read")
	rig.MustSubmit(t, c.carol.Client, room, sdk.NewSubmission(spec.MemberJoin, spec.Refs{}, nil))
	if !c.carol.gets(room, key) {
		t.Error("a member was not given the key")
	}
	change(t, c.bob.Client, room, spec.MemberRemove, c.carol.Client)
	refuse("a removed member", c.carol, spec.NotFound, "no such room")
	rig.MustSubmit(t, c.bob.Client, room, sdk.NewSubmission(spec.RoomDelete, spec.Refs{}, nil))
	refuse("the owner of a deleted room", c.bob, spec.NotFound, "no such room")

	_, err := c.bob.keys(rig.MustCreateRoom(t, "managed", c.bob.Client), "")
	rig.MustBeRefused(t, "a managed room", err, spec.InvalidRequest, "only a restricted room")
	_, err = c.carol.keys(other, "not hexadecimal")
	rig.MustBeRefused(t, "a malformed ID", err, spec.InvalidRequest, "hexadecimal")
}

func testDeviceCheck(t *testing.T, c cast) {
	room := createRoom(t, spec.Shared, c.alice.Client, c.bob.Client)
	refuse := func(what string, d device, request spec.KeyRequest, cause string) {
		t.Helper()
		_, err := d.submitRequest(room, request)
		rig.MustBeRefused(t, what, err, spec.Forbidden, cause)
	}
	genuine, _ := c.bob.request(room, "")
	another, _ := c.bob.request(room, "")
	swapped := genuine
	swapped.WrappingKey = another.WrappingKey
	refuse("a wrapping key that was swapped on the way", c.bob, swapped, "did not sign")
	elsewhere, _ := c.bob.request(createRoom(t, spec.Shared, c.bob.Client), "")
	refuse("a request for another room", c.bob, elsewhere, "did not sign")
	borrowed, _ := device{c.carol.Client, t, c.bob.address}.request(room, "")
	refuse("a key that the member's passkey never approved", c.bob, borrowed, "did not approve")
	if keys, err := c.bob.submitRequest(room, genuine); len(keys.Keys) != 1 {
		t.Fatalf("the genuine request got %v", err)
	}

	// Someone who can write to the database makes a device of carol's one of bob's.
	planted := device{c.MustEnrol(t, "carol"), t, c.bob.address}
	request, _ := planted.request(room, "")
	bob, thumbprint := c.bob.Identity().Person, planted.Identity().Thumbprint
	c.MustSQL(t, fmt.Sprintf(`UPDATE harnesses SET person = '%s', member = '%[1]s' WHERE thumbprint = '%s'`, bob, thumbprint))
	refuse("a planted device", planted, request, "no receipt")
	c.MustSQL(t, fmt.Sprintf(`UPDATE approval_receipts SET approver = '%s' WHERE enrols = '%s'`, bob, thumbprint))
	refuse("a planted device with someone else's receipt", planted, request, "did not approve")
	db := c.MustOpenDatabase(t)
	var statement []byte
	require.NoError(t, db.QueryRowContext(t.Context(), `SELECT statement FROM approval_receipts WHERE enrols = $1`, thumbprint).Scan(&statement))
	_, err := db.ExecContext(t.Context(), `UPDATE approval_receipts SET statement = $1 WHERE enrols = $2`,
		bytes.Replace(statement, []byte(c.carol.Identity().Person), []byte(bob), 1), thumbprint)
	require.NoError(t, err)
	refuse("a planted device with a rewritten receipt", planted, request, "not signed with the domain's approval key")

	if !slices.ContainsFunc(rig.MustAudit(t, c.alice.Client, "key.release"), func(record spec.AuditRecord) bool {
		return !record.Allowed && record.Harness == planted.Identity().Harness && strings.Contains(record.Reason, "The enclave refused")
	}) {
		t.Error("the enclave's refusal is not in the audit log")
	}
}

func testAudit(t *testing.T, c cast) {
	room := createRoom(t, spec.FromJoin, c.bob.Client)
	c.bob.current(room)
	record := rig.MustAudit(t, c.alice.Client, "key.release")[0]
	if !record.Allowed || record.Harness != c.bob.Identity().Harness || record.Resource != string(room) ||
		record.PolicyRevision == "" || record.Details["key_epochs"] != "1-1" || record.Details["order"] == "" {
		t.Fatalf("the release is audited as %+v", record)
	}
	awaitLog(t, c.Server, fmt.Sprintf(`"order":%q,"room":%q,"keys":1,"member":%q,"thumbprint":%q`, record.Details["order"], room, c.bob.address, c.bob.Identity().Thumbprint))
}

func testClass(t *testing.T, c cast) {
	room := createRoom(t, spec.FromJoin, c.alice.Client)
	post := func(eventType spec.EventType, content string) error {
		_, err := c.alice.Do(t.Context(), "POST", "/v1/rooms/"+string(room)+"/events", fmt.Appendf(nil, `{"type": %q, "key": %q, "content": %s}`, eventType, sdk.NewKey(), content))
		return err
	}
	rig.MustBeRefused(t, "a lower class", post(spec.RoomUpdate, `{"topic": "Lowered", "class": "c1"}`), spec.InvalidRequest, "class")
	require.NoError(t, post(spec.RoomUpdate, `{"topic": "As it was"}`))
	rig.MustBeRefused(t, "plaintext", post(spec.Message, `{"body": "in clear"}`), spec.InvalidRequest, "ciphertext")
	c.alice.speak(room, "encrypted")
	if class := rig.MustCall(t, c.alice.Client, spec.GetRoom, &spec.InRoom{Room: room}).Class; class != spec.Restricted {
		t.Errorf("the class is %s", class)
	}
}

func testManyKeys(t *testing.T, c cast) {
	room := createRoom(t, spec.Shared, c.alice.Client, c.bob.Client)
	var want []string
	for i := range spec.MaxReleasedKeys + 2 {
		change(t, c.alice.Client, room, []spec.EventType{spec.MemberAdd, spec.MemberRemove}[i%2], c.carol.Client)
		want = append(want, fmt.Sprint("under key ", i))
		c.alice.speak(room, want[i])
	}
	wrong := c.alice.current(room)
	wrong.secret = make([]byte, spec.RoomKeyBytes)
	require.NoError(t, c.alice.say(room, wrong, "garbled"))
	c.alice.speak(room, "the room goes on")
	mustRead(t, c.Server, "bob", room, append(want, string(spec.BadSender), "the room goes on")...)
	releases := slices.DeleteFunc(rig.MustAudit(t, c.alice.Client, "key.release"), func(record spec.AuditRecord) bool {
		return record.Resource != string(room) || record.Person != c.bob.Identity().Person
	})
	if len(releases) != 2 {
		t.Errorf("bob's device needed %d releases, want 2", len(releases))
	}
}
