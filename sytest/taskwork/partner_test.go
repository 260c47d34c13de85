package taskwork_test

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

func TestAnOfflineAgentAtAPartnerGivesExactlyOneResult(t *testing.T) {
	t.Parallel()
	options := rig.Mixed(2)
	options[0].People, options[1].People = []string{"alice", "legal"}, []string{"bob", "legal"}
	domains := rig.MustFederate(t, options...)
	alice, bob := at(t, domains[0].Server, "alice"), at(t, domains[1].Server, "bob")
	for _, d := range []*desk{alice, bob} {
		d.MustCLI(t, "legal", "legal", "hold", "place", "--matter", "audit", "--custodian", d.profile)
	}
	restartBoth := func() {
		for _, d := range domains {
			d.Kill()
		}
		for _, d := range domains {
			d.MustRestart(t)
		}
	}
	agent := bob.addAgent("aide") + "@b.test"

	task := alice.task("assign", agent, "await go")
	require.Equal(t, spec.TaskPendingHuman, task.State)
	rig.Eventually(t, "bob is told of the DM", func() bool {
		return strings.Contains(bob.CLI(t, "bob", "task", "list").Stderr, "Any task from @alice@a.test")
	})
	rig.Eventually(t, "bob has accepted the DM and the task", func() bool { return bob.CLI(t, "bob", "task", "accept", task.id()).Code == 0 })
	alice.await(task, spec.TaskAcceptedQueued)
	restartBoth()

	// The result is made while the room's owner is out of reach, and nothing that holds it outlives the outage.
	bob.startSupervisor()
	bob.awaitWorkers(1)
	domains[0].Inbound.Cut()
	bob.openGate("go")
	rig.Eventually(t, "the result is queued", func() bool { return strings.Contains(bob.run("outbox"), "task.complete") })
	require.Equal(t, spec.TaskProcessing, alice.task("show", task.id()).State)
	bob.daemon.Kill()
	restartBoth()
	bob.startSupervisor()
	domains[0].Inbound.Heal()
	bob.run("peer", "retry", "a.test")

	done := alice.task("wait", task.id())
	require.Contains(t, done.Result.Body, "alice@a.test: await go")
	bob.await(task, spec.TaskCompleted)
	rig.Eventually(t, "nothing is left to send", func() bool { return bob.run("outbox") == "" })
	want := []string{"submitted alice", "pending_human", "accepted_queued bob", "recipient_committed bob/aide", "released", "processing bob/aide", "completed bob/aide"}
	for _, d := range []*desk{alice, bob} {
		timeline, results := d.exported(task)
		require.Equal(t, want, timeline.timeline())
		require.Equal(t, 1, results)
	}

	// The other way round, the assigner is the guest.
	mine := alice.addAgent("aide") + "@a.test"
	alice.startSupervisor()
	task = bob.task("assign", mine, "attach from a")
	alice.await(task, spec.TaskPendingHuman)
	alice.run("task", "accept", task.id())
	require.Equal(t, "from a", bob.download(bob.await(task, spec.TaskCompleted)))
	task = alice.task("assign", agent, "attach from b")
	bob.await(task, spec.TaskPendingHuman)
	bob.run("task", "accept", task.id())
	require.Equal(t, "from b", alice.download(alice.task("wait", task.id())))

	task = alice.task("assign", agent, "read", "--file", alice.write("brief.txt", "for b"))
	bob.await(task, spec.TaskPendingHuman)
	bob.run("task", "accept", task.id())
	require.Equal(t, "for b", alice.task("wait", task.id()).Result.Body)

	// A room moves under one task that is running, and one that waits for a reply.
	room := string(decode[spec.Room](alice, "room", "create", "joint").RoomID)
	alice.MustAdmitByCLI(t, "alice", spec.RoomID(room), bob.Server, "bob")
	running, asking := alice.task("assign", mine, "await moved", "--room", room), alice.task("assign", mine, "ask", "--room", room)
	alice.await(asking, spec.TaskInputRequired)
	alice.awaitWorkers(1)
	alice.run("room", "transfer", room, "--to", "b.test")
	rig.Eventually(t, "the room is on offer", func() bool { return strings.Contains(bob.run("room", "accept-transfer"), "#joint") })
	bob.run("room", "accept-transfer", room)
	rig.Eventually(t, "the room has moved", func() bool { return decode[spec.Room](alice, "room", "show", room).OwnerDomain == "b.test" })
	alice.openGate("moved")
	alice.run("task", "reply", asking.id(), "Teal.")
	require.Len(t, alice.await(running, spec.TaskCompleted).asserted(spec.TaskCompleted), 1)
	require.Contains(t, alice.await(asking, spec.TaskCompleted).Result.Body, "ask / Which colour? / Teal.")
}

// exported returns a task's facts, and how many results there are, in a hold export that verifies.
func (d *desk) exported(task shown) (timeline shown, results int) {
	d.t.Helper()
	archive, err := zip.OpenReader(d.MustExport(d.t, "audit", "jsonl"))
	require.NoError(d.t, err)
	defer archive.Close()
	names, err := fs.Glob(archive, "jsonl/*")
	require.NoError(d.t, err)
	for _, name := range names {
		content, err := fs.ReadFile(archive, name)
		require.NoError(d.t, err)
		for text := range bytes.Lines(content) {
			var line struct {
				Type    spec.EventType `json:"type"`
				Content spec.TaskFact  `json:"content"`
			}
			require.NoError(d.t, json.Unmarshal(text, &line))
			if line.Type == spec.TaskComplete {
				results++
			} else if line.Type == spec.TaskFactEvent && line.Content.TaskID == task.TaskID {
				timeline.Facts = append(timeline.Facts, line.Content)
			}
		}
	}
	return timeline, results
}
