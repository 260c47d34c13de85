package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"parley/clients/sdk"
	"parley/spec"
)

const threadReplies = 100_000

// freshWorkloads have other inputs than the usual ones.
var freshWorkloads = []workload{
	{"scripts", manySenders, []string{parley}, scripts, ""},
	{"skewed", manySenders, []string{parley}, skewed, ""},
	{"threaded", manySenders, []string{parley}, threaded, ""},
	{"mcpsend", 0, []string{parley}, overMCP, ""},
}

// scripts is spread, with each body in Han characters, Arabic or emoji. It adds what they cost the index.
func scripts(ctx context.Context, t *trial) (float64, error) {
	corpora := []corpus{han.corpus(), arabic.corpus(), emoji.corpus()}
	t.text = func(bytes int) string { return pick(corpora).body(bytes) }
	rate, err := sendingSpread(ctx, t)
	if err != nil {
		return 0, err
	}
	return rate, t.server.(*parleyServer).measureIndex(ctx, t, "scripts", func() string { return pick(corpora).word() })
}

// skewed has half of the senders in one room, half of the rest in the next, and so on.
func skewed(ctx context.Context, t *trial) (float64, error) {
	for left := manySenders; left > 0; left /= 2 {
		if _, err := t.addRoom(ctx, people(1+left/2, left-left/2), nil); err != nil {
			return 0, err
		}
	}
	return t.rate(func(duration time.Duration) (int64, error) { return t.flood(ctx, duration, unlimited) })
}

// threaded is hot, with every message in one thread, and in answer to its sender's
// last. It adds reads of that thread, once it is very long.
func threaded(ctx context.Context, t *trial) (float64, error) {
	made, err := t.addRoom(ctx, nil, people(1, manySenders))
	if err != nil {
		return 0, err
	}
	r := made.(*parleyRoom)
	root, err := r.clients[host].Submit(ctx, r.id, sdk.Message(randomText(t.bodyBytes)))
	if err != nil {
		return 0, err
	}
	reply := func(body string, to spec.EventID) spec.Submission {
		return sdk.NewSubmission(spec.Message, spec.Refs{Thread: root.EventID, ReplyTo: to}, &spec.TextContent{Body: body})
	}
	for _, person := range people(1, manySenders) {
		socket, err := r.connect(ctx, person, sdk.SocketOptions{})
		if err != nil {
			return 0, err
		}
		last := root
		t.senders = append(t.senders, &sender{room: r, send: func(ctx context.Context, body string) (id string, err error) {
			last, err = socket.Submit(ctx, r.id, reply(body, last.EventID))
			return string(last.EventID), err
		}})
	}
	rate, err := t.rate(func(duration time.Duration) (int64, error) { return t.flood(ctx, duration, unlimited) })
	if err != nil {
		return 0, err
	}
	replies := max(t.sized(threadReplies), 2*pageEvents)
	read := func(query spec.HistoryQuery) error {
		page, err := sdk.Call(ctx, r.clients[host], spec.GetHistory, &query)
		if err == nil && len(page.Events) != pageEvents {
			err = fmt.Errorf("a page from %d had %d events", query.From, len(page.Events))
		}
		return err
	}
	return rate, inTurn(
		func() error {
			return pour(ctx, r.clients[host], replies, func(int) (spec.RoomID, spec.Submission) { return r.id, reply(randomText(t.bodyBytes), "") })
		},
		func() error { return r.awaitIndex(ctx) },
		t.timing("threadpage", 95, func() error {
			return read(spec.HistoryQuery{Room: r.id, Thread: root.EventID, From: root.Seq + rand.Int64N(int64(replies-pageEvents)), Limit: pageEvents})
		}),
		t.timing("threadroot", 95, func() error { return read(spec.HistoryQuery{Room: r.id, From: root.Seq, Limit: pageEvents}) }))
}
