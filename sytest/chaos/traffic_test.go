package chaos

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"parley/clients/sdk"
	"parley/spec"
)

// traffic is the clients, and their notes of what they were told.
type traffic struct {
	ctx      context.Context
	began    time.Time
	stopping atomic.Bool
	running  sync.WaitGroup

	accepted, answered, shared, revoked, retried atomic.Int64

	mu          sync.Mutex
	sends       map[spec.RoomID][]Send
	states      map[spec.Acceptance]int // as the home domain signed them
	refusals    map[spec.Code]int
	revocations []Revocation
	files       []sentFile
}

// sentFile is a file whose message was accepted.
type sentFile struct {
	id      spec.ArtifactID
	content string
}

type submitter func(context.Context, spec.RoomID, spec.Submission) (spec.Receipt, error)

func (tr *traffic) now() int64 { return int64(time.Since(tr.began)) }

// repeat calls step, with short rests, until the run ends.
func (tr *traffic) repeat(step func()) {
	tr.running.Go(func() {
		for !tr.stopping.Load() && tr.ctx.Err() == nil {
			step()
			time.Sleep(rand.N(200 * time.Millisecond))
		}
	})
}

// settle repeats a call for as long as its failure is temporary.
func (tr *traffic) settle(call func() error) error {
	for {
		err := call()
		if !sdk.Temporary(err) || tr.ctx.Err() != nil {
			return err
		}
		tr.retried.Add(1)
		time.Sleep(retryPause)
	}
}

// send keeps a submission until it is answered, as a client's outbox does.
func (tr *traffic) send(from *sdk.Client, submit submitter, room spec.RoomID, sent spec.Submission) (receipt spec.Receipt, err error) {
	note := Send{Sender: from.Identity().Harness, Key: sent.Key, Called: tr.now()}
	err = tr.settle(func() (err error) {
		receipt, err = submit(tr.ctx, room, sent)
		return err
	})
	note.Returned, note.Accepted, note.Event = tr.now(), err == nil, receipt.EventID
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if tr.sends[room] = append(tr.sends[room], note); err != nil {
		tr.refusals[spec.CodeOf(err)]++
	}
	if envelope, parseErr := spec.ParseEnvelope(receipt.Envelope); err == nil && parseErr == nil && envelope.Domain == "home.test" {
		tr.accepted.Add(1)
		if receipt.State == spec.RemoteAccepted {
			tr.states[receipt.OwnerState]++
		} else {
			tr.states[receipt.State]++
		}
	}
	return receipt, err
}

func (tr *traffic) chat(from *sdk.Client, submit submitter, room spec.RoomID) {
	tr.repeat(func() { _, _ = tr.send(from, submit, room, sdk.Message("hello")) })
}

// share uploads files and sends them.
func (tr *traffic) share(from *sdk.Client, room spec.RoomID) {
	tr.repeat(func() {
		content := strings.Repeat(spec.RandomName()+"\n", 1000)
		file, err := from.Upload(tr.ctx, room, sdk.FileOf("notes.txt", []byte(content)))
		if err == nil {
			_, err = tr.send(from, from.Submit, room, sdk.MessageWith("", file))
		}
		if err == nil {
			tr.mu.Lock()
			tr.files = append(tr.files, sentFile{file.ArtifactID, content})
			tr.mu.Unlock()
			tr.shared.Add(1)
		}
		time.Sleep(500 * time.Millisecond)
	})
}

// ask has a person mention an agent, and plays its supervisor.
func (tr *traffic) ask(person, agent *sdk.Client, room spec.RoomID) {
	tr.repeat(func() {
		mention, err := tr.send(person, person.Submit, room, sdk.Message("@alice/bot hello"))
		if err != nil {
			return
		}
		var turn spec.Turn
		_ = tr.settle(func() (err error) {
			turn, err = sdk.Call(tr.ctx, agent, spec.StartTurn, &spec.WithBody[spec.Mention]{Body: spec.Mention{Room: room, Event: mention.EventID}})
			return err
		})
		if turn.State != spec.Processing {
			return
		}
		answer := sdk.NewSubmission(spec.Message, spec.Refs{Thread: mention.EventID}, &spec.TextContent{Body: "hello to you"})
		answer.Provenance = &spec.Provenance{Cause: mention.EventID, Assurance: spec.Sandboxed}
		if _, err := tr.send(agent, agent.Submit, room, answer); err == nil {
			tr.answered.Add(1)
		}
	})
}

// revoke enrols devices, and has their owner revoke each while it sends on a socket.
func (tr *traffic) revoke(owner *sdk.Client, enrol func() (*sdk.Client, error), room spec.RoomID) {
	tr.repeat(func() {
		device, err := enrol()
		if err != nil {
			return
		}
		if _, err := tr.send(device, device.Submit, room, sdk.Message("first")); err != nil {
			return
		}
		var sending sync.WaitGroup
		defer sending.Wait()
		if socket, err := device.Connect(tr.ctx, sdk.SocketOptions{}); err == nil {
			sending.Go(func() {
				defer socket.Close()
				for err := error(nil); err == nil; time.Sleep(20 * time.Millisecond) {
					_, err = tr.send(device, socket.Submit, room, sdk.Message("racing"))
				}
			})
		}
		time.Sleep(rand.N(100 * time.Millisecond))
		harness := device.Identity().Harness
		for ; tr.ctx.Err() == nil; time.Sleep(retryPause) {
			_, err := sdk.Call(tr.ctx, owner, spec.RevokeHarness, &spec.ByID{ID: string(harness)})
			if code := spec.CodeOf(err); err == nil || code == spec.NoChange || code == spec.NotFound { // An answer may have been lost.
				break
			}
		}
		tr.mu.Lock()
		tr.revocations = append(tr.revocations, Revocation{harness, tr.now()})
		tr.mu.Unlock()
		sending.Wait()
		_, _ = tr.send(device, device.Submit, room, sdk.Message("too late"))
		tr.revoked.Add(1)
	})
}

// reader is what a socket was shown, across its reconnections.
type reader struct {
	*sdk.Socket
	mu     sync.Mutex
	events []spec.Event
	typing []spec.Typing
}

func follow(ctx context.Context, client *sdk.Client) (r *reader, err error) {
	r = &reader{}
	r.Socket, err = client.Connect(ctx, sdk.SocketOptions{
		Since: spec.CursorBeginning,
		OnSync: func(page *spec.SyncPage) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.events = append(r.events, page.Events...)
			return nil
		},
		OnTyping: func(typing *spec.Typing) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.typing = append(r.typing, *typing)
		},
	})
	return r, err
}

func (r *reader) shown(room spec.RoomID) []Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return messages(slices.DeleteFunc(slices.Clone(r.events), func(e spec.Event) bool { return e.RoomID != room }))
}

func (r *reader) saw(room spec.RoomID, key string) bool {
	return slices.ContainsFunc(r.shown(room), func(e Event) bool { return e.Key == key })
}
