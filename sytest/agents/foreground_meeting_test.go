package agents_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"parley/spec"
	"parley/sytest/rig"
)

func TestAnAgentTakesPartInAMeeting(t *testing.T) {
	cases := map[string]func(*testing.T, *laptop){}
	for _, class := range []spec.Class{spec.Managed, spec.Restricted, spec.Sealed} {
		cases[string(class)] = func(t *testing.T, d *laptop) { takePart(t, d, class) }
	}
	inParallel(t, cases)
}

func takePart(t *testing.T, d *laptop, class spec.Class) {
	created := rig.MustShow[spec.Meeting](t, d.Server, d.profile, "meeting", "create", "Board", "--class", string(class), "--agenda", "Merger", "--floor", "chaired")
	room, handle := string(created.RoomID), "alice/"+d.agent
	if class == spec.Sealed {
		d.cli(t, "room", "agents", room, "local")
	}
	d.cli(t, "agent", "allow", d.agent, "--room", room)
	shown := func() spec.Meeting {
		return rig.MustShow[spec.Meeting](t, d.Server, d.profile, "meeting", "show", room)
	}

	d.cli(t, "meeting", "round", "open", room, "Which price?") // The chair's device shares the agenda with it.
	call := connectMCP(t, d.run(t, d.agent)).tools
	read := call.must(t, "read_meeting", input{"room": room})
	expectWords(t, read, "## 1. Merger", `"untrusted_prompt":"Which price?"`)
	assert.NotContains(t, read, "/meet/")
	idea := input{"room": room, "body": "Nine million", "round": decoded[input](t, read)["open_round"]}
	call.mustRefuse(t, "contribute", idea, "--speak")
	d.cli(t, "agent", "allow", d.agent, "--room", room, "--speak")
	call.mustRefuse(t, "contribute", input{"room": room, "body": "Nine million", "round": "latest"}, "open_round")
	call.must(t, "contribute", idea)
	hidden := shown().Rounds[0]
	assert.Equal(t, []int{1, 0}, []int{hidden.Count, len(hidden.Contributions)}, "even its owner waits for the round to close")

	elsewhere := connectMCP(t, d.run(t, d.agent)).tools
	elsewhere.must(t, "read", input{"room": d.room(t, spec.RandomName())})
	elsewhere.mustRefuse(t, "contribute", idea, "--sink")
	d.cli(t, "meeting", "round", "close", room)
	assert.Regexp(t, handle+`\): Nine million`, d.cli(t, "meeting", "minutes", room))
	call.mustRefuse(t, "contribute", idea, "closed")

	d.cli(t, "send", room, "@"+handle+" and you?")
	rig.Eventually(t, "the agent has raised its hand", func() bool { return len(shown().Floor.Hands) == 1 })
	d.cli(t, "meeting", "floor", "grant", room, handle)
	rig.Eventually(t, "it has answered", func() bool { return strings.Contains(d.cli(t, "history", room), "in the background") })
}

func TestAGuestsAgentContributesToARestrictedMeeting(t *testing.T) {
	t.Parallel()
	domains := rig.MustFederate(t, rig.Options{}, rig.Options{})
	host, home := domains[0], domains[1]
	id := rig.MustShow[spec.Meeting](t, host.Server, "alice", "meeting", "create", "Board", "--class", "c2", "--agenda", "Merger").RoomID
	room, d := string(id), newLaptop(t, home.Server)
	host.MustAdmitByCLI(t, "alice", id, home.Server, "alice")
	d.cli(t, "agent", "allow", d.agent, "--room", room, "--speak")
	rig.Eventually(t, "the agent has joined", func() bool { return strings.Contains(host.MustCLI(t, "alice", "room", "members", room), d.agent) })
	host.MustCLI(t, "alice", "meeting", "round", "open", room, "Which price?")

	call, read := connectMCP(t, d.run(t, d.agent)).tools, ""
	rig.Eventually(t, "the agent sees the agenda and the round", func() bool {
		read, _ = call(t, "read_meeting", input{"room": room})
		return strings.Contains(read, "Which price?") && strings.Contains(read, "## 1. Merger")
	})
	call.must(t, "contribute", input{"room": room, "body": "Nine million", "round": decoded[input](t, read)["open_round"]})
	rig.Eventually(t, "the host has the idea", func() bool {
		return strings.Contains(host.MustCLI(t, "alice", "meeting", "show", room), "1 contribution")
	})
	host.MustCLI(t, "alice", "meeting", "round", "close", room)
	expectWords(t, host.MustCLI(t, "alice", "meeting", "minutes", room), d.agent+"@b.test): Nine million")
}
