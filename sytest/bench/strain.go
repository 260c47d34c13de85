package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"parley/spec"
)

const (
	strainMessages = 1_000_000
	sendEvery      = 5 * time.Millisecond
)

// measureStrain adds the 99th percentile of a steady sender's times, while the server is
// idle and while it does some work. The sender is "parley send --lines", so that it
// does not wait its turn among this process's goroutines.
func (p *parleyServer) measureStrain(ctx context.Context, t *trial, name string, work func() error) (err error) {
	rooms, err := createRooms(ctx, p.clients[len(p.clients)-1], 1)
	if err != nil {
		return err
	}
	cmd := p.Command(ctx, handle(len(p.clients)-1), "send", string(rooms[0]), "--lines", "--json")
	cmd.Stderr = os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.Close(), cmd.Wait()) }()
	receipts := bufio.NewReader(out)
	send := func() error {
		_, writeErr := fmt.Fprintln(in, randomText(t.bodyBytes))
		_, readErr := receipts.ReadString('\n')
		return errors.Join(writeErr, readErr)
	}
	during := func(work func() error) func() (float64, error) {
		return func() (float64, error) {
			done := make(chan error, 1)
			go func() { done <- work() }()
			var times []time.Duration
			for ticks := time.Tick(sendEvery); ; {
				if err := timeInto(&times, send); err != nil {
					return 0, err
				}
				select {
				case err := <-done:
					return percentileOf(times, 99), err
				case <-ticks:
				}
			}
		}
	}
	rest := func() error {
		time.Sleep(2 * t.duration)
		return nil
	}
	return inTurn(send, t.measuring(name+"idle", during(rest)), t.measuring(name, during(work)))
}

func exporting(ctx context.Context, t *trial) (float64, error) {
	p := t.server.(*parleyServer)
	if err := p.fillUnderHold(ctx, t.sized(strainMessages), t.bodyBytes); err != nil {
		return 0, err
	}
	err := p.measureStrain(ctx, t, "exporting", func() error { return p.export(ctx) })
	return t.figures["exporting"], err
}

// purging deletes a large room. It adds the rate at which that is erased.
func purging(ctx context.Context, t *trial) (float64, error) {
	p, messages := t.server.(*parleyServer), t.sized(strainMessages)
	rooms, createErr := createRooms(ctx, p.clients[host], 1)
	owner, err := p.Client(handle(host))
	if err := errors.Join(createErr, err); err != nil {
		return 0, err
	}
	purge := t.measuring("purged", func() (float64, error) {
		if err := act(ctx, owner, rooms[0], spec.RoomDelete); err != nil {
			return 0, err
		}
		ms, err := elapsed(func() error {
			return p.awaitNone(ctx, "events to erase", func(status spec.Status) int64 { return status.PurgeBacklog })
		})
		return float64(messages) / ms * 1000, err
	})
	err = inTurn(
		func() error { return pour(ctx, p.clients[host], messages, evenlyOver(rooms, t.bodyBytes)) },
		func() error { return p.awaitIndex(ctx) },
		func() error { return p.measureStrain(ctx, t, "purging", purge) })
	return t.figures["purging"], err
}
