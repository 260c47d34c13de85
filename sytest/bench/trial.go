package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"parley/sytest/rig"
)

// patience bounds every wait. Only a fault takes this long.
const patience = 2 * time.Minute

const logTailBytes = 2000

// load is what the flags say of every workload.
type load struct {
	duration  time.Duration
	bodyBytes int
	size      float64
}

// sized returns the share of a full size that --size asks for.
func (l load) sized(full int) int { return max(1, int(float64(full)*l.size)) }

func (l load) warmUp() time.Duration { return l.duration / 5 }

// trial is one workload on one new server.
type trial struct {
	load
	subject  subject
	database rig.Database
	server   server
	text     func(bytes int) string // makes the senders' bodies
	fail     context.CancelCauseFunc
	rooms    []room
	senders  []*sender
	figures  map[string]float64
}

// sender is a connection, and what has been acknowledged on it.
type sender struct {
	room         room
	send         send
	acknowledged []message
}

type message struct{ id, body string }

// runTrial returns the workload's figures by name, if nothing acknowledged was lost.
func runTrial(ctx context.Context, w workload, s subject, database rig.Database, l load) (figures map[string]float64, err error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	t := &trial{load: l, subject: s, database: database, text: randomText, fail: fail, figures: map[string]float64{}}
	if t.server, err = s.start(ctx, database, w.people); err != nil {
		return nil, err
	}
	if t.figures[w.name], err = w.run(ctx, t); err == nil {
		err = t.readBack(ctx)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	fail(nil)
	if err != nil {
		log := t.server.Log()
		err = fmt.Errorf("%w\nThe server's log ends:\n%s", err, log[max(0, len(log)-logTailBytes):])
	}
	return t.figures, errors.Join(err, t.server.close())
}

// addRoom makes a room, and connects its senders. The others are only members.
func (t *trial) addRoom(ctx context.Context, senders, others []int) (room, error) {
	r, err := t.server.newRoom(ctx, slices.Concat(senders, others))
	if err != nil {
		return nil, err
	}
	t.rooms = append(t.rooms, r)
	for _, person := range senders {
		send, err := r.sender(ctx, person)
		if err != nil {
			return nil, err
		}
		t.senders = append(t.senders, &sender{room: r, send: send})
	}
	return r, nil
}

// people returns count people, from the first.
func people(first, count int) (list []int) {
	for i := range count {
		list = append(list, first+i)
	}
	return list
}

func (t *trial) sendOne(ctx context.Context, s *sender) error {
	body := t.text(t.bodyBytes)
	id, err := s.send(ctx, body)
	if err == nil {
		s.acknowledged = append(s.acknowledged, message{id, body})
	}
	return err
}

// flood keeps every sender busy for a time, or until about most are acknowledged, and returns how many were.
func (t *trial) flood(ctx context.Context, duration time.Duration, most int64) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, duration+patience)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	var count atomic.Int64
	end := time.Now().Add(duration)
	for _, s := range t.senders {
		group.Go(func() error {
			for count.Load() < most && time.Now().Before(end) {
				if err := t.sendOne(ctx, s); err != nil {
					return err
				}
				count.Add(1)
			}
			return nil
		})
	}
	err := group.Wait()
	return count.Load(), err
}

// rate runs work to warm up and then in earnest, and returns what it counted per second.
func (t *trial) rate(work func(time.Duration) (int64, error)) (float64, error) {
	if _, err := work(t.warmUp()); err != nil {
		return 0, err
	}
	start := time.Now()
	count, err := work(t.duration)
	return float64(count) / time.Since(start).Seconds(), err
}

// percentile repeats act to warm up and then in earnest, and returns a percentile of its times in milliseconds.
func (t *trial) percentile(percent int, act func() error) (float64, error) {
	var times []time.Duration
	for _, duration := range []time.Duration{t.warmUp(), t.duration} {
		times = times[:0]
		for end := time.Now().Add(duration); len(times) == 0 || time.Now().Before(end); {
			if err := timeInto(&times, act); err != nil {
				return 0, err
			}
		}
	}
	return percentileOf(times, percent), nil
}

// percentileOf sorts times, and returns one in milliseconds.
func percentileOf(times []time.Duration, percent int) float64 {
	slices.Sort(times)
	return milliseconds(times[len(times)*percent/100])
}

func timeInto(times *[]time.Duration, act func() error) error {
	start := time.Now()
	err := act()
	*times = append(*times, time.Since(start))
	return err
}

// inTurn runs steps until one fails.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// measuring returns a step that adds a figure.
func (t *trial) measuring(name string, measure func() (float64, error)) func() error {
	return func() (err error) {
		t.figures[name], err = measure()
		return err
	}
}

// timing returns a step that adds a percentile of act's times.
func (t *trial) timing(name string, percent int, act func() error) func() error {
	return t.measuring(name, func() (float64, error) { return t.percentile(percent, act) })
}

// elapsed returns how many milliseconds act takes.
func elapsed(act func() error) (float64, error) {
	start := time.Now()
	err := act()
	return milliseconds(time.Since(start)), err
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// readBack checks that each room's history has all that was acknowledged.
// It waits for that, since Dendrite's history trails its acknowledgements.
func (t *trial) readBack(ctx context.Context) error {
	for _, r := range t.rooms {
		want, count := map[string]string{}, 0
		for _, s := range t.senders {
			if s.room == r {
				count += len(s.acknowledged)
				for _, m := range s.acknowledged {
					want[m.id] = m.body
				}
			}
		}
		if len(want) != count {
			return fmt.Errorf("%d messages were acknowledged under only %d IDs", count, len(want))
		}
		err := eventually(ctx, func() error {
			missing := maps.Clone(want)
			err := r.history(ctx, func(id, body string) {
				if missing[id] == body {
					delete(missing, id)
				}
			})
			if err == nil && len(missing) > 0 {
				err = fmt.Errorf("%d of %d acknowledged messages were not read back", len(missing), count)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// eventually repeats check until it passes, or returns its last error.
func eventually(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return err
		}
	}
}
