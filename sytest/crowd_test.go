package sytest_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

const (
	crowdWriters = 32
	crowdRooms   = 4
)

// crowd is writers who each send one message after another, half of them over
// sockets, and repeat a send with its key until it is acknowledged.
type crowd struct {
	t       *testing.T
	owner   *sdk.Client
	rooms   []spec.RoomID
	writers [crowdWriters]crowdWriter
	stop    atomic.Bool
	running sync.WaitGroup
}

type crowdWriter struct {
	room     spec.RoomID
	receipts []spec.Receipt
	count    atomic.Int64
}

// startCrowd spreads the writers over servers that share one database.
func startCrowd(t *testing.T, servers ...*rig.Server) *crowd {
	people := []*sdk.Client{servers[0].MustClient(t, "alice"), servers[0].MustClient(t, "bob"), servers[0].MustClient(t, "carol")}
	c := &crowd{t: t, owner: people[0]}
	for range crowdRooms {
		c.rooms = append(c.rooms, rig.MustCreateRoom(t, "busy", people[0], people[1:]...))
	}
	t.Cleanup(c.running.Wait)
	for i := range c.writers {
		c.writers[i].room = c.rooms[i%crowdRooms]
		server := servers[i/crowdRooms%len(servers)]
		client := people[i%len(people)].With(sdk.Options{HTTP: &http.Client{Transport: server.Transport()}, RetryFor: sdk.NoRetry})
		submit := client.Submit
		if i < crowdWriters/2 {
			socket, err := client.Connect(t.Context(), sdk.SocketOptions{})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { socket.Close() })
			submit = socket.Submit
		}
		c.running.Go(func() { c.write(i, submit) })
	}
	return c
}

func crowdText(writer, n int) string { return fmt.Sprintf("writer %d, message %d", writer, n) }

func (c *crowd) write(index int, submit func(context.Context, spec.RoomID, spec.Submission) (spec.Receipt, error)) {
	ctx, w := c.t.Context(), &c.writers[index]
	for !c.stop.Load() {
		message := sdk.Message(crowdText(index, len(w.receipts)))
		receipt, err := submit(ctx, w.room, message)
		for ; sdk.Temporary(err) && ctx.Err() == nil; receipt, err = submit(ctx, w.room, message) {
			time.Sleep(20 * time.Millisecond)
		}
		if ctx.Err() != nil {
			return
		} else if err != nil {
			c.t.Errorf("writer %d: %v", index, err)
			return
		}
		w.receipts = append(w.receipts, receipt)
		w.count.Add(1)
	}
}

// awaitEveryone waits until each writer has had n more receipts.
func (c *crowd) awaitEveryone(n int64) {
	c.t.Helper()
	var goals [crowdWriters]int64
	for i := range goals {
		goals[i] = c.writers[i].count.Load() + n
	}
	for i, goal := range goals {
		rig.Eventually(c.t, "every writer gets on", func() bool { return c.t.Failed() || c.writers[i].count.Load() >= goal })
	}
	if c.t.Failed() {
		c.t.FailNow()
	}
}

// finish stops the writers, and checks that the rooms hold exactly what they
// were told, in gapless chains that verify. It returns each room's events.
func (c *crowd) finish() map[spec.RoomID][]spec.Event {
	t := c.t
	t.Helper()
	c.stop.Store(true)
	c.running.Wait()
	histories, acknowledged, stored := map[spec.RoomID][]spec.Event{}, 0, 0
	for _, room := range c.rooms {
		histories[room] = mustBeWhole(t, c.owner, room)
		stored += len(rig.Messages(histories[room]))
	}
	for i := range c.writers {
		w := &c.writers[i]
		acknowledged += len(w.receipts)
		for n, receipt := range w.receipts {
			events := histories[w.room]
			if receipt.Seq > int64(len(events)) || events[receipt.Seq-1].EventID != receipt.EventID || events[receipt.Seq-1].Body() != crowdText(i, n) {
				t.Fatalf("%q was acknowledged as %s, and is not there", crowdText(i, n), receipt.EventID)
			}
		}
	}
	if stored != acknowledged {
		t.Fatalf("%d messages were acknowledged, and %d are stored", acknowledged, stored)
	}
	t.Logf("%d messages, each stored once", stored)
	return histories
}

// mustBeWhole returns a room's events, which have no gap and lead to a signed head.
func mustBeWhole(t *testing.T, owner *sdk.Client, room spec.RoomID) []spec.Event {
	t.Helper()
	events := rig.MustHistory(t, owner, room)
	for i, event := range events {
		if event.Seq != int64(i+1) {
			t.Fatalf("event %d of the room has seq %d", i+1, event.Seq)
		}
	}
	report, err := owner.VerifyRoom(t.Context(), room)
	if err != nil || !slices.Equal(report.Stretches, []sdk.Stretch{{First: 1, Last: int64(len(events))}}) || report.Hidden != 0 {
		t.Fatalf("the chain of %d events: %+v, %v", len(events), report, err)
	}
	return events
}
