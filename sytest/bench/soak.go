package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

const (
	soakSeconds   = 30 * 60
	soakRooms     = 4
	soakPeople    = 16 // in each room: a sender, and the rest listen
	soakSamples   = 180
	soakFileBytes = 100 << 10
)

// chore is something that is done at a fixed rate.
type chore struct {
	every time.Duration
	do    func() error
}

// soak keeps a mixed load on a server, and returns its rate. It adds the server's
// vital signs in the first and last thirds of that time.
func soak(ctx context.Context, t *trial) (rate float64, err error) {
	p, metrics := t.server.(*parleyServer), rig.FreeAddress()
	if err := p.configure(ctx, fmt.Sprintf("metrics_listen = %q", metrics)); err != nil {
		return 0, err
	}
	withAgent, daemon, err := startEcho(ctx, t)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, daemon.Stop()) }()
	chores, err := p.mixedLoad(ctx, t, withAgent.id)
	if err != nil {
		return 0, err
	}
	length, samples := time.Duration(t.sized(soakSeconds))*time.Second, map[string][]float64{}
	sampling := chore{length / soakSamples, func() error {
		signs, err := p.vitalSigns(ctx, metrics)
		for name, value := range signs {
			samples[name] = append(samples[name], value)
		}
		return err
	}}
	done, err := keepDoing(ctx, length, append(chores, sampling))
	if err != nil {
		return 0, err
	}
	for name, values := range samples {
		third := max(1, len(values)/3)
		first, middle, last := median(values[:third]), median(values), median(values[len(values)-third:])
		t.figures["soak"+name+"first"], t.figures["soak"+name] = first, last
		fmt.Fprintf(os.Stderr, "soak %s: %.1f in the first third, %.1f overall, %.1f in the last\n", name, first, middle, last)
	}
	return float64(done-int64(len(samples["memory"]))) / length.Seconds(), nil
}

func keepDoing(ctx context.Context, length time.Duration, chores []chore) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, length)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	var done atomic.Int64
	for _, c := range chores {
		group.Go(func() error {
			for ticks := time.Tick(c.every); ; done.Add(1) {
				select {
				case <-ctx.Done():
					return nil
				case <-ticks:
				}
				if err := c.do(); err != nil {
					return err
				}
			}
		})
	}
	err := group.Wait()
	return done.Load(), err
}

func (p *parleyServer) mixedLoad(ctx context.Context, t *trial, withAgent spec.RoomID) ([]chore, error) {
	var rooms []spec.RoomID
	for first := 1; first < soakPeople; first += soakPeople / soakRooms {
		listeners := people(first+1, soakPeople/soakRooms-1)
		r, err := t.addRoom(ctx, people(first, 1), listeners)
		for i := 0; err == nil && i < len(listeners); i++ {
			err = r.listen(ctx, listeners[i], func(string) {}, t.fail)
		}
		if err != nil {
			return nil, err
		}
		rooms = append(rooms, r.(*parleyRoom).id)
	}
	lobby, err := createRooms(ctx, p.clients[host], 1)
	reader := p.clients[host]
	return []chore{
		{50 * time.Millisecond, func() error { return t.sendOne(ctx, pick(t.senders)) }},
		{500 * time.Millisecond, func() error { return visit(ctx, pick(p.clients)) }},
		{time.Second, func() error {
			room, err := sdk.Call(ctx, reader, spec.GetRoom, &spec.InRoom{Room: pick(rooms)})
			if err != nil {
				return err
			}
			return readPage(ctx, reader, room)
		}},
		{2 * time.Second, func() error { return new(searcher).search(ctx, reader, randomWord()) }},
		{2 * time.Second, func() error { return regret(ctx, reader, pick(rooms), t.bodyBytes) }},
		{2 * time.Second, func() error {
			guest := pick(p.clients[1:])
			return errors.Join(act(ctx, guest, lobby[0], spec.MemberJoin), act(ctx, guest, lobby[0], spec.MemberLeave))
		}},
		{10 * time.Second, func() error { return shareFile(ctx, reader, pick(rooms)) }},
		{10 * time.Second, func() error {
			_, err := reader.Submit(ctx, withAgent, sdk.Message("@"+handle(host)+"/echo "+randomText(t.bodyBytes)))
			return err
		}},
	}, err
}

// regret sends a message, edits it and deletes it.
func regret(ctx context.Context, client *sdk.Client, room spec.RoomID, bodyBytes int) error {
	sent, err := client.Submit(ctx, room, sdk.Message(randomText(bodyBytes)))
	it := spec.Refs{Target: sent.EventID}
	if err == nil {
		_, err = client.Submit(ctx, room, sdk.NewSubmission(spec.MessageEdit, it, &spec.TextContent{Body: randomText(bodyBytes)}))
	}
	if err == nil {
		_, err = client.Submit(ctx, room, sdk.NewSubmission(spec.MessageDelete, it, nil))
	}
	return err
}

func shareFile(ctx context.Context, client *sdk.Client, room spec.RoomID) error {
	attachment, err := client.Upload(ctx, room, sdk.FileOf("notes.txt", []byte(randomText(soakFileBytes))))
	if err != nil {
		return err
	}
	if _, err := client.Submit(ctx, room, sdk.MessageWith("", attachment)); err != nil {
		return err
	}
	file, err := client.AwaitFile(ctx, attachment.ArtifactID, nil)
	if err != nil {
		return err
	}
	return client.Download(ctx, &file, io.Discard)
}
