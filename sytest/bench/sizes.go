package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"parley/clients/sdk"
	"parley/spec"
)

// sizeWorkloads take long to set up, so each runs once.
var sizeWorkloads = []workload{
	{"firstsync", 2, []string{parley}, firstSync, ""},
	{"crowdsend", 1, []string{parley}, crowdedRoom, ""},
	{"sockets", 0, []string{parley}, idleSockets, ""},
	{"exporting", counsel, []string{parley}, exporting, ""},
	{"purging", 0, []string{parley}, purging, ""},
	{"filled", manySenders, []string{parley}, filled, ""},
	{"soak", soakPeople, []string{parley}, soak, ""},
}

// cli runs the command line as one of the demo's people.
func (p *parleyServer) cli(ctx context.Context, person int, args ...string) error {
	if out, err := p.Command(ctx, handle(person), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("parley %q: %w\n%s", args, err, out)
	}
	return nil
}

func (p *parleyServer) restart(ctx context.Context) error {
	return inTurn(p.Stop, func() error { return p.Start(ctx) })
}

// configure restarts the server with a parley.toml.
func (p *parleyServer) configure(ctx context.Context, config string) error {
	if err := os.WriteFile(filepath.Join(p.DataDir, "parley.toml"), []byte(config), 0o600); err != nil {
		return err
	}
	return p.restart(ctx)
}

// awaitIndex returns when the search index has caught up.
func (p *parleyServer) awaitIndex(ctx context.Context) error {
	return p.awaitNone(ctx, "entries to index", func(status spec.Status) int64 { return status.SearchBacklog })
}

// awaitNone waits until a count reaches 0, for as long as it keeps falling.
func (p *parleyServer) awaitNone(ctx context.Context, what string, count func(spec.Status) int64) error {
	least, fell := int64(unlimited), time.Now()
	for {
		status, err := sdk.Call(ctx, p.clients[host], spec.GetStatus, nil)
		left := count(status)
		switch {
		case err != nil || left == 0:
			return err
		case left < least:
			least, fell = left, time.Now()
		case time.Since(fell) > patience:
			return fmt.Errorf("there are still %d %s", left, what)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// inParallel calls act with each number below count, so many at a time.
func inParallel(ctx context.Context, count, atOnce int, act func(ctx context.Context, i int) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := 0; i < count && groupCtx.Err() == nil; i++ {
		group.Go(func() error { return act(groupCtx, i) })
	}
	return inTurn(group.Wait, ctx.Err)
}

// createRooms makes rooms that anyone may join.
func createRooms(ctx context.Context, owner *sdk.Client, count int) (rooms []spec.RoomID, err error) {
	for i := range count {
		room := spec.NewRoom{Key: sdk.NewKey(), Name: "room " + strconv.Itoa(i), Visibility: spec.Open}
		made, err := sdk.Call(ctx, owner, spec.CreateRoom, &spec.WithBody[spec.NewRoom]{Body: room})
		if err != nil {
			return nil, err
		}
		rooms = append(rooms, made.RoomID)
	}
	return rooms, nil
}

// act submits an event that has neither content nor references.
func act(ctx context.Context, client *sdk.Client, room spec.RoomID, eventType spec.EventType) error {
	_, err := client.Submit(ctx, room, sdk.NewSubmission(eventType, spec.Refs{}, nil))
	return err
}

// source gives the i'th submission of a series, and its room.
type source func(i int) (spec.RoomID, spec.Submission)

// evenlyOver is messages for each of the rooms in turn.
func evenlyOver(rooms []spec.RoomID, bodyBytes int) source {
	return func(i int) (spec.RoomID, spec.Submission) {
		return rooms[i%len(rooms)], sdk.Message(randomText(bodyBytes))
	}
}

// pour sends over one socket as fast as it takes them, and returns when all are acknowledged.
func pour(ctx context.Context, client *sdk.Client, count int, next source) error {
	socket, err := client.Connect(ctx, sdk.SocketOptions{GiveUpAfter: patience})
	if err != nil {
		return err
	}
	defer socket.Close()
	var window [spec.MaxSendsPending]*sdk.Pending
	for i := 0; err == nil && i < count+len(window); i++ {
		slot := &window[i%len(window)]
		if *slot != nil {
			_, err = (*slot).Wait(ctx)
		}
		if *slot = nil; err == nil && i < count {
			room, submission := next(i)
			*slot, err = socket.Send(ctx, room, submission)
		}
	}
	return err
}

func (r *parleyRoom) fill(ctx context.Context, messages, bodyBytes int) error {
	return pour(ctx, r.clients[host], messages, evenlyOver([]spec.RoomID{r.id}, bodyBytes))
}
