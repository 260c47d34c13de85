package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"parley/clients/sdk"
	"parley/spec"
)

const (
	filledEvents = 10_000_000
	filledRooms  = 10_000
	coldTries    = 100
	filledTurns  = 3
)

// filled is spread on a server that has grown large. It adds the same on an empty one, and how it then starts and is read.
func filled(ctx context.Context, t *trial) (rate float64, err error) {
	p := t.server.(*parleyServer)
	writers, events := p.clients[1:], t.sized(filledEvents)
	roomsOf := make([][]spec.Room, len(writers))
	var s searcher
	page := func() error {
		i := rand.IntN(len(writers))
		return readPage(ctx, writers[i], pick(roomsOf[i]))
	}
	search := func(text func() string) func() error {
		return func() error { return s.search(ctx, pick(writers), text()) }
	}
	cold := func(name string, act func() error) func() error {
		return t.measuring(name, func() (float64, error) {
			var times []time.Duration
			err := p.dropCache(ctx)
			for err == nil && len(times) < coldTries {
				err = timeInto(&times, act)
			}
			if err != nil {
				return 0, err
			}
			return percentileOf(times, 95), nil
		})
	}
	err = inTurn(
		t.measuring("filling", func() (float64, error) {
			ms, err := elapsed(func() error {
				return inParallel(ctx, len(writers), len(writers), func(ctx context.Context, i int) (err error) {
					roomsOf[i], err = fillSkewed(ctx, writers[i], share(t.sized(filledRooms), len(writers)), share(events, len(writers)), t.bodyBytes)
					return err
				})
			})
			return float64(events) / ms * 1000, err
		}),
		t.measuring("filleddrain", func() (float64, error) { return elapsed(func() error { return p.awaitIndex(ctx) }) }),
		t.measuring("filledmemory", func() (float64, error) { return memoryMiB(p.PID(), "VmHWM") }),
		t.timing("filledpage", 95, page),
		t.timing("filledsearch", 95, search(randomWord)),
		t.timing("filledsearchtwo", 95, search(func() string { return randomWord() + " " + randomWord() })),
		t.timing("filledsearchnone", 95, search(func() string { return randomWord() + " " + spec.RandomName() })),
		s.foundSome,
		func() (err error) {
			rate, t.figures["unfilled"], err = spreadBesideEmpty(ctx, t)
			return err
		},
		p.Stop,
		func() error { return p.dropCache(ctx) },
		t.measuring("filledready", func() (float64, error) { return elapsed(func() error { return p.Start(ctx) }) }),
		cold("coldpage", page),
		cold("coldsearch", search(randomWord)))
	return rate, err
}

// spreadBesideEmpty has the trial's server and a new one take turns, since a machine's speed drifts while one is filled.
func spreadBesideEmpty(ctx context.Context, t *trial) (own, empty float64, err error) {
	var owns, empties []float64
	for range filledTurns {
		figures, err := runTrial(ctx, workload{name: "empty", people: manySenders, run: sendingSpread}, t.subject, t.database, t.load)
		if err != nil {
			return 0, 0, err
		}
		t.rooms, t.senders = nil, nil
		rate, err := sendingSpread(ctx, t)
		if err = cmp.Or(err, t.readBack(ctx), t.server.(*parleyServer).awaitIndex(ctx)); err != nil {
			return 0, 0, err
		}
		owns, empties = append(owns, rate), append(empties, figures["empty"])
	}
	return median(owns), median(empties), nil
}

// share divides, and rounds up.
func share(total, among int) int { return (total + among - 1) / among }

// fillSkewed has a person make rooms and write in them, a few much more than the rest.
func fillSkewed(ctx context.Context, writer *sdk.Client, roomCount, messages, bodyBytes int) ([]spec.Room, error) {
	ids, err := createRooms(ctx, writer, roomCount)
	if err != nil {
		return nil, err
	}
	rank := rand.NewZipf(rand.New(rand.NewPCG(rand.Uint64(), 0)), 1.05, 1, uint64(roomCount-1))
	sent := map[spec.RoomID]int64{}
	err = pour(ctx, writer, messages, func(int) (spec.RoomID, spec.Submission) {
		room := ids[rank.Uint64()]
		sent[room]++
		return room, sdk.Message(randomText(bodyBytes))
	})
	if err != nil {
		return nil, err
	}
	list, err := sdk.Call(ctx, writer, spec.ListRooms, nil)
	var rooms []spec.Room
	for _, room := range list.Rooms {
		if sent[room.RoomID] > 0 && room.LastSeq == 1+sent[room.RoomID] {
			rooms = append(rooms, room)
		}
	}
	if err == nil && len(rooms) != len(sent) {
		err = fmt.Errorf("only %d of %d rooms have as many messages as were acknowledged", len(rooms), len(sent))
	}
	return rooms, err
}
