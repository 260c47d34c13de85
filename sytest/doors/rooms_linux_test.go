package doors_test

import (
	"strings"
	"testing"

	"parley/spec"
	"parley/sytest/rig"
)

func TestTasksInSharedAndEncryptedRoomsHaveTools(t *testing.T) {
	t.Parallel()
	var partner *rig.Server
	o := openOffice(t, func(options rig.Options) *rig.Server {
		options.People = []string{"alice"}
		domains := rig.MustFederate(t, options, rig.Options{People: []string{"bob"}})
		partner = domains[1].Server
		return domains[0].Server
	})
	create := func(t *testing.T, s *rig.Server, person string, args ...string) string {
		return string(rig.MustShow[spec.Room](t, s, person, append([]string{"room", "create"}, args...)...).RoomID)
	}
	work := func(t *testing.T, room string) {
		o.MustCLI(t, "alice", "agent", "allow", "worker", "--room", room)
		rig.Eventually(t, "the agent is in the room", func() bool {
			return strings.Contains(o.MustCLI(t, "alice", "room", "members", room), "alice/worker")
		})
		task := o.assign(t, "read", `{"objective": "Read", "allow": [{"action": "mail:read", "resource": {"thread": "t1"}}]}`, "--room", room)
		if _, text := resultOf[any](t, o, task); !strings.Contains(text, "dana@example.com") {
			t.Errorf("it read %s", text)
		}
		rig.Eventually(t, "the lease has ended with the task", func() bool {
			return rig.MustCall(t, o.alice, spec.ListLeases, &spec.LeaseQuery{Task: string(task.TaskID), Ended: true}).Leases[0].State == string(spec.EndCompleted)
		})
	}
	t.Run("restricted", func(t *testing.T) { work(t, create(t, o.Server, "alice", "restricted", "--class", "c2")) })
	t.Run("sealed", func(t *testing.T) {
		room := create(t, o.Server, "alice", "sealed", "--class", "c3")
		o.MustCLI(t, "alice", "room", "agents", room, "local")
		work(t, room)
	})
	t.Run("a partner's", func(t *testing.T) {
		room := create(t, partner, "bob", "joint")
		partner.MustAdmitByCLI(t, "bob", spec.RoomID(room), o.Server, "alice")
		work(t, room)
	})
}
