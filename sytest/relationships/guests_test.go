package relationships_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/clients/sdk/softkey"
	"parley/spec"
	"parley/sytest/rig"
)

func TestAGuestConsentsWithAPasskeyMadeAtTheHost(t *testing.T) {
	t.Parallel()
	domains := rig.MustFederate(t, rig.Options{Database: rig.Postgres}, rig.Options{})
	ctx, host, home := t.Context(), domains[0], domains[1]
	alice := person{host.MustClient(t, "alice"), "alice@a.test", host.MustSoftkey(t, "alice")}
	bob := person{home.MustClient(t, "bob"), "bob@b.test", softkey.New()}
	rig.MustBeRefused(t, "someone who is no guest", failure(alice.Propose(ctx, spec.Proposal{Subordinate: bob.handle})), spec.NotFound, "no such person")

	room := string(rig.MustShow[spec.Room](t, host.Server, "alice", "room", "create", "joint").RoomID)
	host.MustCLI(t, "alice", "room", "add", room, bob.handle)
	rig.Eventually(t, "the invitation", func() bool { return len(rig.MustCall(t, bob.Client, spec.ListRooms, nil).Rooms) == 1 })
	home.MustCLI(t, "bob", "room", "join", room)
	rig.Eventually(t, "the joining", func() bool { return len(rig.MustCall(t, bob.Client, spec.GetGraph, nil).Hosts) == 1 })

	proposal := alice.proposes(t, bob)
	require.Equal(t, []spec.Relationship{proposal}, must(bob.Relationships(ctx))(t))
	rig.MustBeRefused(t, "the home's word alone", failure(bob.Accept(ctx, proposal)), spec.Forbidden, "a passkey made here")

	file := filepath.Join(t.TempDir(), "b.peer")
	host.MustCLI(t, "alice", "peer", "add", file, "--reproof", "--fingerprint", rig.MustShow[spec.PeerFile](t, home.Server, "alice", "peer", "export", "--out", file).Fingerprint)
	must(bob.passkey.Redeem(ctx, rig.MustShow[spec.OneTimeLink](t, host.Server, "alice", "room", "reproof-link", room, bob.handle).URL, spec.NewAccount{}))(t)
	page := pageOf(t, failure(bob.Accept(ctx, proposal)))
	require.Equal(t, spec.Forbidden, spec.CodeOf(failure(home.MustSoftkey(t, "bob").Approve(ctx, page))))
	must(bob.passkey.Approve(ctx, page))(t)
	active := bob.accepts(t, proposal)
	require.Equal(t, spec.RelationshipActive, alice.reads(t, active).State)

	agent := person{Client: must(rig.EnrolAgent(ctx, home.URL, home.MustSoftkey(t, "bob"), "reviewer"))(t), handle: "bob/reviewer@b.test"}
	rig.MustCall(t, bob.Client, spec.AllowAgent, &spec.ToAgent[spec.Terms]{Agent: "reviewer", Body: spec.Terms{Room: spec.RoomID(room)}})
	rig.Eventually(t, "the agent's joining", func() bool { return len(rig.MustCall(t, agent.Client, spec.GetGraph, nil).Hosts) == 1 })
	ofAgent := alice.proposes(t, agent)
	bob.approves(t, failure(bob.Accept(ctx, ofAgent)))
	require.Equal(t, []spec.Relationship{bob.accepts(t, ofAgent)}, must(agent.Relationships(ctx))(t))
	aPartnersAgentWorksDownAnEdge(t, spec.RoomID(room), alice, bob, agent)

	// A guest can be the administrator too, of those whom they know.
	rig.MustBeRefused(t, "someone in none of their rooms", failure(bob.Propose(ctx, spec.Proposal{Domain: "a.test", Subordinate: "carol@a.test"})), spec.NotFound, "no such person")
	upward := alice.accepts(t, must(bob.Propose(ctx, spec.Proposal{Domain: "a.test", Subordinate: alice.handle}))(t))
	rig.MustBeRefused(t, "a colleague of the guest", failure(home.MustClient(t, "carol").EndRelationship(ctx, active, "")), spec.NotFound, "no room of")
	require.Equal(t, spec.RelationshipRevoked, must(bob.EndRelationship(ctx, active, ""))(t).State)

	require.Equal(t, spec.RelationshipActive, alice.reads(t, upward).State)
	host.MustCLI(t, "alice", "room", "remove", room, bob.handle)
	require.Equal(t, spec.RelationshipRevoked, alice.reads(t, upward).State)
	require.Equal(t, spec.RelationshipRevoked, alice.reads(t, ofAgent).State)
}

// The host's edge queues the task. Only the agent's home can let it work.
func aPartnersAgentWorksDownAnEdge(t *testing.T, room spec.RoomID, manager, owner, agent person) {
	ctx := t.Context()
	task := must(manager.Assign(ctx, sdk.NewTask{To: []string{agent.handle}, Room: room, TaskText: spec.TaskText{Body: "Review it"}}))(t)
	require.Equal(t, []any{spec.TaskAcceptedQueued, spec.Downward}, []any{task.State, task.Branches[0].Direction})
	awaitState := func(who person, state spec.TaskState) {
		rig.Eventually(t, who.handle+" sees "+string(state), func() bool {
			seen, _ := who.Task(ctx, task.TaskID) // A copy may not have it yet.
			return seen.State == state
		})
	}
	awaitState(agent, spec.TaskAcceptedQueued)
	for _, senders := range [][]spec.Address{nil, {spec.Address(manager.handle)}} {
		rig.MustCall(t, owner.Client, spec.GrantTasks, &spec.ToAgent[spec.TaskGrantTerms]{Agent: "reviewer", Body: spec.TaskGrantTerms{Process: true, Senders: senders}})
		require.Equal(t, senders != nil, rig.MustCall(t, agent.Client, spec.AuthorizeTask, &spec.OfTask{Task: task.TaskID}).Authorized)
	}
	custody := sdk.Report{Type: spec.TaskCustody, Key: sdk.NewKey()}
	var unproven error // The host takes nothing from the agent's key until its owner has approved it there.
	rig.Eventually(t, "the host has answered", func() bool {
		_, unproven = agent.Report(ctx, &task, custody)
		return unproven != nil
	})
	owner.approves(t, unproven)
	must(agent.Report(ctx, &task, custody))(t)
	awaitState(agent, spec.TaskRecipientCommitted)
	require.Equal(t, "Review it", must(agent.ReleaseTask(ctx, &task))(t).Texts[0].Body)
	for _, step := range []spec.EventType{spec.TaskStart, spec.TaskComplete} {
		must(agent.Report(ctx, &task, sdk.Report{Type: step, Content: spec.TaskReport{Fence: 1}}))(t)
	}
	awaitState(manager, spec.TaskCompleted)
}
