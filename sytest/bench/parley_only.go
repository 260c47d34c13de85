package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"parley/clients/sdk"
	"parley/spec"
)

const pageEvents = 100

// measureFilled adds the figures of a server whose senders have just stopped.
func (p *parleyServer) measureFilled(ctx context.Context, t *trial) error {
	list, err := sdk.Call(ctx, p.clients[host], spec.ListRooms, nil)
	if err != nil {
		return err
	}
	return inTurn(
		func() error { return p.measureIndex(ctx, t, "", randomWord) },
		t.timing("page", 95, func() error { return readPage(ctx, p.clients[host], pick(list.Rooms)) }))
}

// measureIndex adds how long the index takes to catch up, and then a search.
func (p *parleyServer) measureIndex(ctx context.Context, t *trial, prefix string, word func() string) error {
	var s searcher
	return inTurn(
		t.measuring(prefix+"drain", func() (float64, error) { return elapsed(func() error { return p.awaitIndex(ctx) }) }),
		t.timing(prefix+"search", 95, func() error { return s.search(ctx, p.clients[host], word()) }),
		s.foundSome)
}

// searcher counts what its searches find.
type searcher struct{ found int }

func (s *searcher) search(ctx context.Context, reader *sdk.Client, text string) error {
	page, err := sdk.Call(ctx, reader, spec.Search, &spec.SearchQuery{Text: text})
	s.found += len(page.Events)
	return err
}

func (s *searcher) foundSome() error {
	if s.found == 0 {
		return errors.New("no search found anything")
	}
	return nil
}

// readPage reads a page from anywhere in a room.
func readPage(ctx context.Context, reader *sdk.Client, r spec.Room) error {
	from := 1 + rand.Int64N(max(1, r.LastSeq-pageEvents))
	page, err := sdk.Call(ctx, reader, spec.GetHistory, &spec.HistoryQuery{Room: r.RoomID, From: from, Limit: pageEvents})
	if err == nil && int64(len(page.Events)) < min(pageEvents, r.LastSeq) {
		err = fmt.Errorf("a page from %d of %d events had %d", from, r.LastSeq, len(page.Events))
	}
	return err
}

func pick[T any](all []T) T { return all[rand.IntN(len(all))] }

// lines pipes a backlog through the command line, which verifies each receipt as it arrives.
func lines(ctx context.Context, t *trial) (float64, error) {
	made, err := t.addRoom(ctx, nil, nil)
	if err != nil {
		return 0, err
	}
	r, bodies := made.(*parleyRoom), make([]string, backlog)
	for i := range bodies {
		bodies[i] = randomText(t.bodyBytes-1) + "." // A space at the end of a line may be trimmed.
	}
	cmd := r.Command(ctx, handle(host), "send", string(r.id), "--lines", "--json")
	cmd.Stdin, cmd.Stderr = strings.NewReader(strings.Join(bodies, "\n")+"\n"), os.Stderr
	start := time.Now()
	out, err := cmd.Output()
	took := time.Since(start)
	if err != nil {
		return 0, fmt.Errorf("parley send --lines: %w", err)
	}
	receipts := slices.Collect(bytes.Lines(out))
	if len(receipts) != backlog {
		return 0, fmt.Errorf("parley send --lines printed %d receipts for %d lines", len(receipts), backlog)
	}
	s := &sender{room: r}
	for i, line := range receipts {
		var receipt struct {
			EventID string `json:"event_id"`
		}
		if err := json.Unmarshal(line, &receipt); err != nil {
			return 0, err
		}
		s.acknowledged = append(s.acknowledged, message{receipt.EventID, bodies[i]})
	}
	t.senders = append(t.senders, s)
	return backlog / took.Seconds(), nil
}
