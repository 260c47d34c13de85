package agents_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/clients/sdk/softkey"
	"parley/spec"
	"parley/sytest/rig"
)

// side is a person in a shared room, with their domain and their agent.
type side struct {
	*rig.Domain
	t             *testing.T
	person, agent string
	client        *sdk.Client
}

func (s side) run(args ...string) string {
	s.t.Helper()
	return s.MustCLI(s.t, s.person, args...)
}

// mention returns the message, once the room's owner has it.
func (s side) mention(room spec.RoomID, of side) spec.EventID {
	s.t.Helper()
	message := sdk.Message("@" + of.person + "/" + of.agent + "@" + of.Name + " what do you think?")
	var receipt spec.Receipt
	rig.Eventually(s.t, "the mention has landed", func() bool {
		receipt = rig.MustSubmit(s.t, s.client, room, message)
		return receipt.EventID != ""
	})
	return receipt.EventID
}

func (s side) awaitMember(room spec.RoomID, handle string) {
	s.t.Helper()
	rig.Eventually(s.t, handle+" is in the room", func() bool {
		page, _ := sdk.Call(s.t.Context(), s.client, spec.ListMembers, &spec.MemberQuery{Room: room})
		return slices.ContainsFunc(page.Members, func(m spec.Member) bool { return m.Handle == handle && m.Membership == spec.Joined })
	})
}

func (s side) awaitOutbox(words string) (entry spec.OutboxEntry) {
	s.t.Helper()
	rig.Eventually(s.t, "the outbox has "+words, func() bool {
		entries := rig.MustCall(s.t, s.client, spec.ListOutbox, nil).Entries
		at := slices.IndexFunc(entries, func(e spec.OutboxEntry) bool { return strings.Contains(string(spec.MustEncode(e)), words) })
		if at >= 0 {
			entry = entries[at]
		}
		return at >= 0
	})
	return entry
}

func TestAgentsInASharedRoom(t *testing.T) {
	t.Parallel()
	options := rig.Mixed(2)
	options[0].People, options[1].People = []string{"alice"}, []string{"bob"}
	domains := rig.MustFederate(t, options...)
	host := side{domains[0], t, "alice", "greeter", domains[0].MustAdmin(t)}
	guest := side{domains[1], t, "bob", "reviewer", domains[1].MustAdmin(t)}
	room := rig.MustCreateRoom(t, "joint", host.client)
	host.MustAdmitByCLI(t, "alice", room, guest.Server, "bob")
	for _, s := range []side{host, guest} {
		addAgent(t, s.Server, s.person, s.agent, "--harness", "exec", "--", script(t, `echo '{"body": "from `+s.Name+`"}'`))
		s.run("agent", "allow", s.agent, "--room", "joint", "--speak")
	}
	host.awaitMember(room, "bob/reviewer@b.test")
	guest.awaitMember(room, "bob/reviewer")
	host.MustSupervise(t, "alice")
	daemon := guest.MustSupervise(t, "bob")

	var asked []spec.EventID
	expectAnswer := func(mention spec.EventID, by side) {
		t.Helper()
		asked = append(asked, mention)
		for _, reader := range []side{host, guest} {
			answer, want := awaitAnswer(t, reader.client, room, mention), by.person+"/"+by.agent
			if reader != by {
				want += "@" + by.Name
			}
			if answer.Body() != "from "+by.Name || answer.Thread != mention || answer.Sender.Handle != want {
				t.Fatalf("%s sees the answer %s", reader.person, spec.MustEncode(answer))
			}
		}
		rig.Eventually(t, "the turn names its answer", func() bool {
			return rig.MustCall(t, by.client, spec.GetTurn, &spec.TurnQuery{Agent: by.agent, Room: room, Event: mention}).Answer != ""
		})
	}
	eachAnswersEach := func() {
		t.Helper()
		for _, asker := range []side{host, guest} {
			for _, of := range []side{host, guest} {
				expectAnswer(asker.mention(room, of), of)
			}
		}
	}
	eachAnswersEach()

	// The answer is queued in an outage, which the supervisor and its server do not outlive.
	host.Inbound.Cut()
	mention := host.mention(room, guest)
	guest.awaitOutbox("from b.test")
	expectWords(t, guest.run("agent", "why", "reviewer", "joint", string(mention)), "outbox")
	daemon.Kill()
	guest.Kill()
	guest.MustRestart(t)
	guest.MustSupervise(t, "bob")
	session := connectMCP(t, guest.Command(t.Context(), "bob", "run", "reviewer", "--", parleyPath(t), "mcp"))
	expectWords(t, session.must(t, "list_rooms", input{}), `"shared_with_other_organizations":["a.test"]`)
	expectWords(t, session.must(t, "send", input{"room": "joint", "body": "unprompted"}), `"state":"queued"`, "do not send it again")
	host.Inbound.Heal()
	guest.run("peer", "retry", "a.test")
	expectAnswer(mention, guest)
	rig.Eventually(t, "the session's message has landed", func() bool { return strings.Count(host.run("history", "joint"), "unprompted") == 1 })

	// The host and the guest change places. The new host has alice approve her keys, and her agent's.
	host.run("room", "transfer", "joint", "--to", "b.test")
	rig.Eventually(t, "the room is on offer", func() bool { return strings.Contains(guest.run("room", "accept-transfer"), "#joint") })
	guest.run("room", "accept-transfer", "joint")
	eachAnswersEach()

	file := filepath.Join(t.TempDir(), "a.peer")
	guest.run("peer", "add", file, "--reproof", "--fingerprint", rig.MustShow[spec.PeerFile](t, host.Server, "alice", "peer", "export", "--out", file).Fingerprint)
	passkey := softkey.New()
	_, err := passkey.Redeem(t.Context(), rig.MustShow[spec.OneTimeLink](t, guest.Server, "bob", "room", "reproof-link", "joint", "alice@a.test").URL, spec.NewAccount{})
	require.NoError(t, err)
	mention = guest.mention(room, host)
	_, err = passkey.Approve(t.Context(), host.awaitOutbox("approval_url").Error.ApprovalURL)
	require.NoError(t, err)
	expectAnswer(mention, host)

	for _, mention := range asked {
		awaitAnswer(t, guest.client, room, mention)
	}
	rig.Eventually(t, "nothing is left in an outbox", func() bool { return host.run("outbox")+guest.run("outbox") == "" })

	host.run("agent", "disallow", "greeter", "--room", "joint")
	rig.Eventually(t, "the host has put the agent out", func() bool {
		return strings.Contains(guest.run("history", "joint"), "a.test removed @alice/greeter@a.test")
	})
}
