package supervisor

import (
	"context"
	"slices"
	"time"

	"parley/clients/sdk"
	"parley/spec"
)

// A restricted room's keys can be out of reach for days, as when its owner is a partner who is
// away. That must not stop an agent in its other rooms. So such a room is set aside, and is
// read from its history once its keys are back.

const takeUpInterval = 3 * time.Second

// open decrypts a page, and leaves out what is said in the rooms that are set aside.
func (a *agent) open(ctx context.Context, page *spec.SyncPage) error {
	if !slices.ContainsFunc(page.Events, func(e spec.Event) bool { return e.RoomID.Encrypted() }) {
		return nil
	}
	aside, err := a.inbox.Aside(ctx)
	if err != nil {
		return err
	}
	gaps, err := sdk.OpenAround(ctx, a.keys, page, func(room spec.RoomID) bool { return aside[room] != 0 })
	for room, gap := range gaps {
		if gap.Cause != nil && err == nil {
			a.log.Warn("a room waits for its keys", "room", room, "cause", gap.Cause)
			err = a.inbox.SetAside(ctx, room, gap.From)
			a.noneAside.Store(false)
		}
	}
	return err
}

// takeUp stores what was said in each room whose keys are back.
func (a *agent) takeUp(ctx context.Context) {
	if a.noneAside.Swap(true) {
		return
	}
	aside, err := a.inbox.Aside(ctx)
	if err != nil {
		report(ctx, a.log, "cannot read the inbox", err)
		a.noneAside.Store(false)
	}
	for room, seq := range aside {
		// To open the last event, the device gets every key before it. The socket does not wait for that.
		_, err := sdk.Call(ctx, a.client, spec.GetHistory, &spec.HistoryQuery{Room: room, Limit: 1})
		if err == nil {
			err = a.storeHistory(ctx, room, seq)
		} else if spec.CodeOf(err) == spec.NotFound { // The agent has left it.
			err = a.inbox.TakeUp(ctx, room)
		}
		if err != nil {
			a.noneAside.Store(false)
		}
	}
}

func (a *agent) storeHistory(ctx context.Context, room spec.RoomID, from int64) error {
	a.storing.Lock()
	defer a.storing.Unlock()
	defer a.poke()
	cursor, err := a.inbox.Cursor(ctx)
	for page := (spec.EventPage{Next: from}); page.Next != 0 && err == nil; {
		if page, err = sdk.Call(ctx, a.client, spec.GetHistory, &spec.HistoryQuery{Room: room, From: page.Next, Limit: spec.MaxPageEvents}); err == nil {
			err = a.store(ctx, &spec.SyncPage{Events: page.Events, Cursor: cursor})
		}
	}
	if err != nil {
		return err
	}
	return a.inbox.TakeUp(ctx, room)
}
