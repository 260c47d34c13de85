package rooms_test

import (
	"iter"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestMain(m *testing.M) {
	defer rig.RemoveBinary()
	m.Run()
}

// person is one of a demo's people on one device. Its methods fail the test on
// any error, apart from those whose names start with try.
type person struct {
	*sdk.Client
	t  *testing.T
	id spec.PersonID
}

// team is a server on which alice is the administrator.
type team struct {
	*rig.Server
	alice, bob, carol person
}

func withTeam(t *testing.T, options rig.Options, test func(*testing.T, team)) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, database rig.Database) {
		options := options
		options.Database = database
		s := rig.MustStart(t, options)
		test(t, team{s, as(t, s.MustClient(t, "alice")), as(t, s.MustClient(t, "bob")), as(t, s.MustClient(t, "carol"))})
	})
}

func as(t *testing.T, client *sdk.Client) person {
	return person{client, t, client.Identity().Person}
}

func call[In, Out any](p person, endpoint spec.Endpoint[In, Out], in In) Out {
	p.t.Helper()
	out, err := sdk.Call(p.t.Context(), p.Client, endpoint, &in)
	require.NoError(p.t, err)
	return out
}

func tryCall[In, Out any](p person, endpoint spec.Endpoint[In, Out], in In) error {
	_, err := sdk.Call(p.t.Context(), p.Client, endpoint, &in)
	return err
}

func body[T any](value T) spec.WithBody[T] { return spec.WithBody[T]{Body: value} }

func refused(t *testing.T, err error, code spec.Code) {
	t.Helper()
	if spec.CodeOf(err) != code {
		t.Fatalf("got %q (%v), want %q", spec.CodeOf(err), err, code)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func (p person) create(name string, with ...person) spec.RoomID {
	p.t.Helper()
	room := call(p, spec.CreateRoom, body(spec.NewRoom{Key: sdk.NewKey(), Name: name})).RoomID
	for _, other := range with {
		p.do(room, spec.MemberAdd, about(other), nil)
	}
	return room
}

func about(p person) spec.Refs        { return spec.Refs{Subject: p.id} }
func on(event spec.EventID) spec.Refs { return spec.Refs{Target: event} }
func text(s string) spec.TextContent  { return spec.TextContent{Body: s} }

func (p person) try(room spec.RoomID, eventType spec.EventType, refs spec.Refs, content any) error {
	_, err := p.Submit(p.t.Context(), room, sdk.NewSubmission(eventType, refs, content))
	return err
}

func (p person) do(room spec.RoomID, eventType spec.EventType, refs spec.Refs, content any) spec.EventID {
	p.t.Helper()
	receipt, err := p.Submit(p.t.Context(), room, sdk.NewSubmission(eventType, refs, content))
	require.NoError(p.t, err)
	return receipt.EventID
}

func (p person) say(room spec.RoomID, message string) spec.EventID {
	p.t.Helper()
	return p.do(room, spec.Message, spec.Refs{}, text(message))
}

func (p person) trySay(room spec.RoomID, message string) error {
	return p.try(room, spec.Message, spec.Refs{}, text(message))
}

// sayAll pipelines messages over a socket.
func (p person) sayAll(room spec.RoomID, messages []string) {
	p.t.Helper()
	socket, err := p.Connect(p.t.Context(), sdk.SocketOptions{})
	require.NoError(p.t, err)
	defer socket.Close()
	var pending []*sdk.Pending
	for _, message := range messages {
		sent, err := socket.Send(p.t.Context(), room, sdk.Message(message))
		require.NoError(p.t, err)
		pending = append(pending, sent)
	}
	for _, sent := range pending {
		_, err := sent.Wait(p.t.Context())
		require.NoError(p.t, err)
	}
}

func (p person) room(room spec.RoomID) spec.Room {
	p.t.Helper()
	return call(p, spec.GetRoom, spec.InRoom{Room: room})
}

func (p person) event(room spec.RoomID, event spec.EventID) spec.Event {
	p.t.Helper()
	return call(p, spec.GetEvent, spec.EventQuery{Room: room, Event: event})
}

func (p person) all(events iter.Seq2[*spec.Event, error]) (all []spec.Event) {
	p.t.Helper()
	for event, err := range events {
		require.NoError(p.t, err)
		all = append(all, *event)
	}
	return all
}

func (p person) history(room spec.RoomID) []spec.Event {
	p.t.Helper()
	return p.all(p.History(p.t.Context(), spec.HistoryQuery{Room: room, From: 1}))
}

func (p person) search(query spec.SearchQuery) []string {
	p.t.Helper()
	return rig.Messages(p.all(p.Search(p.t.Context(), query)))
}

func (p person) sync(since string) (events []spec.Event, cursor string) {
	p.t.Helper()
	for page, err := range p.Sync(p.t.Context(), since) {
		require.NoError(p.t, err)
		events, cursor = append(events, page.Events...), page.Cursor
	}
	return events, cursor
}

// follow returns the events that a socket delivers from now on.
func (p person) follow(options sdk.SocketOptions) (*sdk.Socket, <-chan spec.Event) {
	p.t.Helper()
	events := make(chan spec.Event, 1000)
	options.Since, options.OnSync = spec.CursorNow, func(page *spec.SyncPage) error {
		for _, event := range page.Events {
			events <- event
		}
		return nil
	}
	socket, err := p.Connect(p.t.Context(), options)
	require.NoError(p.t, err)
	p.t.Cleanup(func() { _ = socket.Close() })
	return socket, events
}

func next[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	rig.Eventually(t, "the next delivery", func() bool { return len(from) > 0 })
	return <-from
}

// until returns what is delivered up to and including the message last.
func until(t *testing.T, from <-chan spec.Event, last string) (events []spec.Event) {
	t.Helper()
	for len(events) == 0 || events[len(events)-1].Body() != last {
		events = append(events, next(t, from))
	}
	return events
}

func types(events []spec.Event) (all []spec.EventType) {
	for _, event := range events {
		all = append(all, event.Type)
	}
	return all
}

// surfaces names each member-facing surface on which p can find word.
func (p person) surfaces(room spec.RoomID, word string) (found []string) {
	p.t.Helper()
	look := func(surface string, value any) {
		if strings.Contains(string(spec.MustEncode(value)), word) {
			found = append(found, surface)
		}
	}
	ctx := p.t.Context()
	page, _ := sdk.Call(ctx, p.Client, spec.GetHistory, &spec.HistoryQuery{Room: room})
	look("history", page)
	synced, _ := p.sync(spec.CursorBeginning)
	look("sync", synced)
	look("search", p.search(spec.SearchQuery{Text: word}))
	pins, _ := sdk.Call(ctx, p.Client, spec.ListPins, &spec.InRoom{Room: room})
	look("pins", pins)
	var payloads []string
	for chain := (spec.ChainPage{More: true}); chain.More; {
		chain, _ = sdk.Call(ctx, p.Client, spec.GetChain, &spec.ChainQuery{Room: room, From: chain.Head.Seq + 1})
		for _, entry := range chain.Entries {
			payloads = append(payloads, string(entry.Payload))
		}
	}
	look("chain", payloads)
	return found
}

func (p person) settled() {
	p.t.Helper()
	rig.Eventually(p.t, "indexing and erasure", func() bool {
		status := call(p, spec.GetStatus, spec.Empty{})
		return status.SearchBacklog == 0 && status.PurgeBacklog == 0
	})
}

func (p person) profile() spec.Profile {
	p.t.Helper()
	return call(p, spec.GetSelf, spec.Empty{}).Person.Profile
}
