package federation_test

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// stream sends numbered lines with "send --lines", several at a time, until it is stopped. Stop returns how many.
func (sh shell) stream(room string) (stop func() int) {
	cmd := sh.Command(sh.t.Context(), sh.person, "send", room, "--lines", "--retry-for", "2m")
	stdin, err := cmd.StdinPipe()
	require.NoError(sh.t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(sh.t, err)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	require.NoError(sh.t, cmd.Start())
	const inFlight = 8
	sent, receipts := 0, bufio.NewScanner(stdout)
	send := func() { fmt.Fprintln(stdin, sent); sent++ }
	for range inFlight {
		send()
	}
	var stopping atomic.Bool
	var reader sync.WaitGroup
	reader.Go(func() {
		for pace := time.Tick(3 * time.Millisecond); !stopping.Load() && receipts.Scan(); <-pace {
			send()
		}
		stdin.Close()
		_, _ = io.Copy(io.Discard, stdout)
	})
	return func() int {
		stopping.Store(true)
		reader.Wait()
		require.NoError(sh.t, cmd.Wait(), &stderr)
		return sent
	}
}

// Both sides keep sending while the room moves to b.test, and then back.
func cliTransfer(t *testing.T, c cast) {
	room := c.share("moving", c.dave)
	c.dave.exits(1, "not on offer", "room", "accept-transfer", "moving")
	c.dave.exits(1, "", "room", "transfer", room, "--to", "b.test")
	stops := map[string]func() int{"alice": c.alice.stream(room), "dave": c.dave.stream(room)}
	for epoch, move := range [][2]shell{{c.alice, c.dave}, {c.dave, c.alice}} {
		from, to := move[0], move[1]
		require.Contains(t, from.ok("room", "transfer", "moving", "--to", to.Name), "parley room accept-transfer "+room)
		to.awaitText(room, "room", "accept-transfer")
		to.exits(0, "Waiting for "+from.Name, "room", "accept-transfer", "moving")
		for _, sh := range move {
			shown := printed[spec.Room](sh, "room", "show", "moving")
			require.Equal(t, to.Name, shown.OwnerDomain)
			require.EqualValues(t, epoch+2, shown.OwnerEpoch)
			rig.Eventually(t, "the new owner has signed the chain", func() bool { return printed[sdk.RoomReport](sh, "room", "verify", room).Head.Domain == to.Name })
		}
		require.Contains(t, to.ok("room", "accept-transfer", "moving"), "Nothing to do")
		require.Equal(t, spec.AcceptedLocal, printed[spec.Receipt](to, "send", room, "mine").State)
	}
	sent := map[string]int{}
	for person, stop := range stops {
		sent[person] = stop()
	}
	rig.Eventually(t, "all that was queued has landed", func() bool { return c.alice.ok("outbox")+c.dave.ok("outbox") == "" })
	c.dave.ok("send", room, "end")
	for _, sh := range []shell{c.alice, c.dave} {
		sh.awaitText(": end", "history", room, "--last", "3")
		next := map[string]int{}
		for _, message := range sh.talk(room) {
			if sender, body, _ := strings.Cut(message, ": "); body != "end" && body != "mine" {
				person, _, _ := strings.Cut(sender, "@")
				require.Equal(t, strconv.Itoa(next[person]), body, person)
				next[person]++
			}
		}
		require.Equal(t, sent, next)
	}
	require.Contains(t, c.dave.ok("history", room), "b.test moved the room, now run by @dave (Dave): ")
}

func cliMotions(t *testing.T, c cast) {
	c.alice.exits(2, "needs --approver", "room", "create", "governed", "--transfer-threshold", "2")
	room := string(printed[spec.Room](c.alice, "room", "create", "governed", "--approver", "alice,carol").RoomID)
	c.alice.ok("room", "add", room, "carol")
	c.alice.ok("send", room, "from the start")
	c.admit(room, c.dave)
	propose := func() {
		require.Contains(t, c.alice.ok("room", "transfer", room, "--to", "b.test", "--history"), "1 of 2 agree: @alice")
		require.Regexp(t, `Motion +Move the room to b\.test.* 1 of 2`, c.carol.ok("room", "show", room))
		require.True(t, printed[spec.Motion](c.carol, "room", "transfer", room, "--to", "b.test", "--history").Carried)
		require.Contains(t, c.bob.awaitText(room, "room", "accept-transfer"), "with its whole history")
	}
	calledOff := func() {
		for _, sh := range []shell{c.alice, c.dave} {
			sh.awaitRoom(room, func(r spec.Room) bool { return r.Transfer == nil && r.OwnerDomain == "a.test" })
		}
	}
	propose()
	require.Contains(t, c.dave.ok("room", "show", room), "waiting to be accepted")
	c.carol.ok("room", "transfer", room, "--abort")
	calledOff()
	propose()
	c.bob.ok("room", "accept-transfer", "governed", "--decline")
	calledOff()

	// Bob administers b.test, and is not in the room.
	propose()
	c.erin.exits(1, "not on offer", "room", "accept-transfer", room)
	c.cut()
	c.bob.exits(1, "Your acceptance stands", "room", "accept-transfer", "governed", "--timeout", "1ms")
	c.reconnect()
	c.dave.awaitRoom(room, func(r spec.Room) bool { return r.OwnerDomain == "b.test" })
	require.Contains(t, c.dave.ok("room", "members", room), "@carol@a.test")

	second := c.share("handed to an outsider", c.dave)
	c.alice.ok("room", "transfer", second, "--to", "b.test")
	c.bob.awaitText(second, "room", "accept-transfer")
	require.Equal(t, "b.test", printed[spec.Room](c.bob, "room", "accept-transfer", second).OwnerDomain)
}

func cliLostOwner(t *testing.T, c cast) {
	insured, uninsured := c.share("insured", c.dave), c.share("uninsured", c.dave, c.erin)
	c.alice.exits(2, "--withdraw", "room", "heir", insured)
	require.True(t, printed[spec.Motion](c.alice, "room", "heir", insured, "dave@b.test").Carried)
	c.dave.awaitText("Recoverers", "room", "show", insured)
	c.dave.exits(1, "still owns the room", "room", "recover", insured)
	c.dave.exits(1, "still owns the room", "room", "succeed", uninsured)

	c.cut()
	c.bob.ok("peer", "remove", "a.test")
	require.Regexp(t, `#uninsured .* member, disconnected`, c.dave.ok("room", "list"))
	c.dave.exits(1, "read-only", "send", insured, "anyone?")
	c.dave.exits(1, "", "room", "recover", uninsured)
	c.dave.ok("room", "recover", insured)
	require.Equal(t, spec.AcceptedLocal, printed[spec.Receipt](c.dave, "send", insured, "ours now").State)
	require.Contains(t, c.dave.ok("history", insured), "b.test recovered the room")

	successor := printed[spec.Room](c.dave, "room", "succeed", "uninsured").RoomID
	require.Regexp(t, `Successor +`+string(successor), c.erin.ok("room", "show", uninsured))
	require.Equal(t, successor, printed[spec.Receipt](c.erin, "send", "uninsured", "the name now means the successor").RoomID)
}
