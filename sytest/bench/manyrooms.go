package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"parley/clients/sdk"
	"parley/spec"
)

const (
	memberRooms     = 1000
	fewRooms        = 10
	messagesPerRoom = 20
	missedMessages  = 10
	newDevices      = 9
)

// visit does what a client does when it is opened: it lists its rooms, and syncs from there.
func visit(ctx context.Context, client *sdk.Client) error {
	list, err := sdk.Call(ctx, client, spec.ListRooms, nil)
	if err == nil {
		_, err = catchUp(ctx, client, list.Cursor)
	}
	return err
}

// catchUp opens a socket, and closes it once it has all that came after a cursor.
func catchUp(ctx context.Context, client *sdk.Client, since string) (events int, err error) {
	caughtUp := errors.New("caught up")
	socket, err := client.Connect(ctx, sdk.SocketOptions{Since: since, GiveUpAfter: patience, OnSync: func(page *spec.SyncPage) error {
		if events += len(page.Events); !page.More {
			return caughtUp
		}
		return nil
	}})
	if err != nil {
		return 0, err
	}
	if <-socket.Done(); !errors.Is(socket.Err(), caughtUp) {
		return 0, socket.Err()
	}
	return events, nil
}

// firstSync times the visit of a member of many rooms, on a new device. It adds reconnects, of theirs and of a member of few.
func firstSync(ctx context.Context, t *trial) (float64, error) {
	p := t.server.(*parleyServer)
	busy, quiet := p.clients[1], p.clients[2]
	rooms, err := createRooms(ctx, p.clients[host], t.sized(memberRooms))
	if err != nil {
		return 0, err
	}
	joining := func(i int) (spec.RoomID, spec.Submission) {
		return rooms[i], sdk.NewSubmission(spec.MemberJoin, spec.Refs{}, nil)
	}
	say := func(count int) error {
		return errors.Join(pour(ctx, p.clients[host], count, evenlyOver(rooms, t.bodyBytes)), p.awaitIndex(ctx))
	}
	resuming := func(name string, client *sdk.Client, missed int) func() error {
		return func() error {
			list, err := sdk.Call(ctx, client, spec.ListRooms, nil)
			if err := errors.Join(err, say(missed)); err != nil {
				return err
			}
			return t.timing(name, 50, func() error {
				events, err := catchUp(ctx, client, list.Cursor)
				if err == nil && events != missed {
					err = fmt.Errorf("a reconnect brought %d events, not %d", events, missed)
				}
				return err
			})()
		}
	}
	err = inTurn(
		func() error { return pour(ctx, busy, len(rooms), joining) },
		func() error { return pour(ctx, quiet, fewRooms, joining) },
		func() error { return say(messagesPerRoom * len(rooms)) },
		t.measuring("firstsync", func() (float64, error) {
			var times []time.Duration
			for range newDevices {
				device, err := p.Enrol(ctx, handle(1))
				if err == nil {
					err = timeInto(&times, func() error { return visit(ctx, device) })
				}
				if err != nil {
					return 0, err
				}
			}
			return percentileOf(times, 50), nil
		}),
		resuming("fewresume", quiet, missedMessages),
		resuming("resume", busy, missedMessages),
		resuming("resumeall", busy, len(rooms)))
	return t.figures["firstsync"], err
}
